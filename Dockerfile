FROM python:3.11-slim AS build
RUN python -m venv /opt/companion
ENV PATH=/opt/companion/bin:$PATH PIP_NO_CACHE_DIR=1
WORKDIR /src
COPY requirements.lock .
# The CPU build of torch, which is gigabytes smaller than the default one.
RUN pip install --index-url https://download.pytorch.org/whl/cpu --no-deps "$(grep '^torch==' requirements.lock)"
COPY . .
# Such as phone,speech.
ARG EXTRAS=
RUN pip install --constraint requirements.lock ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11-slim
COPY --from=build /opt/companion /opt/companion
RUN useradd --create-home --uid 10001 companion
ENV PATH=/opt/companion/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/companion
ENTRYPOINT ["companion"]

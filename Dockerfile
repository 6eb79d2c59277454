FROM python:3.11-slim
WORKDIR /src
COPY requirements.lock .
# The CPU build of torch, which is gigabytes smaller than the default one.
RUN pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cpu --no-deps "$(grep '^torch==' requirements.lock)"
COPY . .
RUN pip install --no-cache-dir --constraint requirements.lock . && useradd --create-home companion
USER companion
WORKDIR /home/companion
ENTRYPOINT ["companion"]

"""Commands that fit and score the parser."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli.output import JsonFlag, print_json, progress_bar, results

commands = typer.Typer(help="Fit and score the parser.", no_args_is_help=True)

DomainOption = Annotated[
    Path,
    typer.Option("--domain", metavar="DIR", envvar="COMPANION_DOMAIN", help="A domain folder."),
]
CORPUS_HELP = "A WOZ 2.0 file, or a DSTC2 folder or archive."


@commands.command()
def train(
    folder: DomainOption,
    corpora: Annotated[list[Path] | None, typer.Argument(help=CORPUS_HELP)] = None,
    as_json: JsonFlag = False,
) -> None:
    """Fit the parser on sentences made up for the domain, and on any corpora."""
    from policy_core.domain.folder import load_domain
    from policy_core.domain.saving import write_file
    from policy_core.language import fitting
    from policy_core.language.corpora import read_corpus
    from policy_core.language.loading import PARSER_FILE

    domain = load_domain(folder)
    turns = [t for path in corpora or () for d in read_corpus(path, domain) for t in d.turns]
    with progress_bar() as progress:
        task = progress.add_task("Fitting", total=None)
        model = fitting.train(
            domain, turns, lambda all_: progress.track(all_, description="Reading")
        )
        progress.update(task, total=1, completed=1)
    write_file(folder / PARSER_FILE, model.to_bytes())
    if as_json:
        print_json({"generated": fitting.GENERATED, "corpus_turns": len(turns)})
    else:
        results.print(
            f"Fitted on {fitting.GENERATED:,} generated sentences and {len(turns):,} corpus turns."
            f" Wrote {folder / PARSER_FILE}."
        )


@commands.command()
def evaluate(
    folder: DomainOption,
    corpus: Annotated[Path, typer.Argument(help=CORPUS_HELP)],
    tracker: Annotated[str, typer.Option(help="The belief tracker: focus or his.")] = "focus",
    as_json: JsonFlag = False,
) -> None:
    """Score the parser and the tracker on labelled dialogues."""
    from policy_core.domain.folder import load_domain
    from policy_core.language.corpora import read_corpus
    from policy_core.language.loading import load_parser
    from policy_core.language.scoring import score
    from policy_core.tracking.trackers import tracker_named

    domain = load_domain(folder)
    parser, dialogues = load_parser(domain, folder), read_corpus(corpus, domain)
    with progress_bar() as progress:
        scores = score(
            parser, tracker_named(tracker, domain), progress.track(dialogues, description="Scoring")
        )
    summary = scores.summary()
    if as_json:
        print_json(summary | {"predictions": scores.predictions})
        return
    results.print(f"{len(dialogues):,} dialogues, {scores.turns:,} turns")
    results.print(f"Joint goal accuracy      {summary['joint_goal_accuracy']:.3f}")
    results.print(f"  without venue names    {summary['search_goal_accuracy']:.3f}")
    results.print(f"Requested-slot accuracy  {summary['requested_accuracy']:.3f}")
    results.print(f"Act F1                   {summary['act_f1']:.3f}")
    results.print("\nCalibration of the hypotheses that claim to be the whole meaning:")
    results.print("Score       Hypotheses  Mean score  Right")
    for band in summary["calibration"]:
        results.print(
            f"{band['from']:.1f} to {band['to']:.1f}  {band['hypotheses']:10,}"
            f"  {band['mean_score']:10.2f}  {band['right']:5.2f}"
        )

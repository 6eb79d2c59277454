"""Injects faults into a working deployment on each database, then audits the store.

python -m benchmarks.faults [FAULTS [TURNS [SEED [DATABASE]]]]
"""

import sys

from tests.faults.storm import run_storm


def main(faults: str = "50", turns: str = "20000", seed: str = "100", *databases: str) -> int:
    findings = 0
    for database in databases or ("sqlite", "postgresql"):
        result = run_storm(database, int(faults), int(turns), int(seed), report=_progress)
        receipts = result.receipts
        print(f"{database}: {result.faults.total()} faults, {dict(result.faults)}")
        print(
            f"  Acknowledged: {len(receipts.versions):,} dialogues, {len(receipts.replies):,} "
            f"turns, {len(receipts.ratings):,} ratings, {len(receipts.lessons):,} lessons; "
            f"{result.status['latest_version']:,} versions published"
        )
        print(f"  Retried: {dict(receipts.setbacks)}; longest {receipts.longest_wait:.1f} s")
        print("  " + ("\n  ".join(result.findings[:20]) or "The audit is clean."))
        findings += len(result.findings)
    return 1 if findings else 0


def _progress(fault: str, turns: int) -> None:
    print(f"{turns:>8,} turns after {fault}", file=sys.stderr)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""What an exhibit comes to, in words. The report leads with these."""

from dataclasses import dataclass

ONE_SEED = "One seed: intervals cover the scored split alone, and another seed may differ by more."


@dataclass(frozen=True)
class Finding:
    heading: str
    lines: list[str]
    command: str | None
    cautions: list[str]

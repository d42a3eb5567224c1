"""A fix in words, for the terminal."""

from common.domain.fix import NOTES, Fix, Measure, Share

SHOWN_CHARS = 40


def fix_line(fix: Fix) -> str:
    shown = _printable(fix.text[:SHOWN_CHARS]) + "…" * (len(fix.text) > SHOWN_CHARS)
    return f"{fix.id:>6}  {fix.state:<9} {fix.label:<12} {shown}"


def fix_report(fix: Fix) -> str:
    lines = [f"Fix {fix.id} is {fix.state}: {fix.label}, given by {_printable(fix.actor)}."]
    lines += [f"Context: {_printable(fix.context)}"] * bool(fix.context)
    lines.append(f"Post: {_printable(fix.text)}")
    if fix.before:
        names = "", "Version", "The post", "Variants right", "False positives", "Recall"
        columns = zip(
            names, _column("Before", fix.before), _column("After", fix.after), strict=True
        )
        lines += ["", *(f"{name:<17}{old:<26}{new}".rstrip() for name, old, new in columns)]
    if fix.notes:
        lines += ["", *(NOTES[note] for note in fix.notes)]
    return "\n".join(lines)


def _column(title: str, measure: Measure | None) -> list[str]:
    if measure is None:
        return [""] * 6
    shares = measure.variants, measure.false_positives, measure.recall
    verdict = f"{measure.action} ({measure.label})"
    return [title, str(measure.version_id), verdict, *map(_share, shares)]


def _share(share: Share) -> str:
    return "none measured" if share.rate is None else f"{share.rate:.1%} of {share.total:,}"


def _printable(text: str) -> str:
    """Control characters would let a text steer the terminal."""
    return "".join(char if char.isprintable() else " " for char in text)

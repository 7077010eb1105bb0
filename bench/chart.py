"""A bar chart of speed-ups, as SVG that reads on a light page and a dark one."""

from html import escape

WIDTH, LABELS, LINE, NOTES = 760, 270, 24, 190  # In pixels. Labels are left of the bars, and notes right.
INK, BAR = "#7d8590", "#2f81f7"

Bar = tuple[str, float, float]  # A label, our time and the peer's.


def speed_ups(title: str, bars: list[Bar]) -> str:
    """A dashed line marks the peer's speed."""
    unit = (WIDTH - LABELS - NOTES) / max(theirs / ours for _, ours, theirs in bars)
    height = (len(bars) + 1) * LINE + 8
    shapes = [f'<text y="{LINE - 6}" font-weight="bold">{escape(title)}</text>']
    for index, (label, ours, theirs) in enumerate(bars):
        y, length = (index + 2) * LINE, round(theirs / ours * unit)
        shapes += [
            f'<text x="{LABELS - 8}" y="{y}" text-anchor="end">{escape(label)}</text>',
            f'<rect x="{LABELS}" y="{y - 13}" width="{length}" height="16" rx="2" fill="{BAR}"/>',
            f'<text x="{LABELS + length + 8}" y="{y}">{theirs / ours:.1f}x: {ours:.4g} ms, not {theirs:.4g}</text>',
        ]
    shapes.append(f'<path d="M{LABELS + unit:.0f} {LINE + 4}V{height}" stroke="{INK}" stroke-dasharray="3"/>')
    style = f'font-family="sans-serif" font-size="13" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" {style}>'
    return "\n".join([opening, *shapes, "</svg>\n"])

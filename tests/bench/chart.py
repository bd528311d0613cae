"""Times as an SVG. They span three orders of magnitude, so they are dots on a logarithmic axis."""
import math
from xml.sax.saxutils import escape

WIDTH, LEFT, RIGHT, TOP, ROW = 760, 250, 690, 78, 28
OURS, OTHERS, INK, FAINT = "#0b62c4", "#6e7781", "#1f2328", "#e1e5ea"
PROGRAMS = ("cordon", "llwrap", "nswrap", "egressctl")


def text(x: float, y: float, words: str, colour: str = INK, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" fill="{colour}" {style}>{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, style: str = "") -> str:
    return f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" stroke="{FAINT}" {style}/>'


def draw(title: str, footnote: str, milliseconds: dict[str, float]) -> str:
    low = math.floor(math.log10(min(milliseconds.values())))
    high = math.floor(math.log10(max(milliseconds.values()))) + 1
    bottom = TOP + ROW * len(milliseconds)
    height = bottom + 56

    def place(value: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log10(value) - low) / (high - low)

    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13" role="img">',
        f"<title>{escape(title)}</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        text(20, 32, title, style='font-size="18" font-weight="bold"'),
        text(20, 54, "Median time from start to exit, on a logarithmic scale. Left is faster; "
             "cordon's programs are blue.", OTHERS),
    ]
    for power in range(low, high + 1):
        x = place(10 ** power)
        parts.append(line(x, TOP, x, bottom))
        parts.append(text(x, bottom + 18, f"{10 ** power:,g} ms", OTHERS, 'text-anchor="middle"'))
    for number, (name, value) in enumerate(sorted(milliseconds.items(), key=lambda item: item[1])):
        x, y = place(value), TOP + ROW * (number + 0.5)
        colour = OURS if name.startswith(PROGRAMS) else OTHERS
        ink = OURS if colour == OURS else INK
        digits = 2 if value < 10 else 1 if value < 100 else 0
        parts.append(text(LEFT - 12, y + 4, name, ink, 'text-anchor="end"'))
        parts.append(line(LEFT, y, x, y, 'stroke-dasharray="2 3"'))
        parts.append(f'<circle cx="{x:.1f}" cy="{y:.0f}" r="6" fill="{colour}"/>')
        parts.append(text(x + 12, y + 4, f"{value:,.{digits}f} ms", ink))
    parts.append(text(20, height - 14, footnote, OTHERS, 'font-size="11"'))
    return "\n".join([*parts, "</svg>", ""])

"""The headline figures as one SVG, each pair of bars on a scale of its own."""

from html import escape

_KEYS = ("article", "read", "tasks", "search, stdio", "memory, HTTP", "spawn")
_COLOURS = ("#1f6feb", "#9aa4b2")
_LEFT, _WIDTH, _ROW = 100, 480, 68


def chart(titles: dict[str, str], names: list[str], figures: list[dict[str, float]]) -> str:
    parts = []
    for row, key in enumerate(_KEYS):
        top = 26 + row * _ROW
        title = f"{titles[key].replace('`', '')} ({'more' if key == 'tasks' else 'less'} is better)"
        parts.append(f'<text x="12" y="{top}" font-weight="600">{escape(title)}</text>')
        for bar, (name, own) in enumerate(zip(names, figures, strict=True)):
            y, width = top + 8 + bar * 19, _WIDTH * own[key] / max(other[key] for other in figures)
            value = f"{own[key]:.0f}" if own[key] >= 100 else f"{own[key]:.3g}"
            parts += [
                f'<text x="12" y="{y + 12}">{escape(name)}</text>',
                f'<rect x="{_LEFT}" y="{y}" width="{width:.0f}" height="15" rx="2" fill="{_COLOURS[bar]}"/>',
                f'<text x="{_LEFT + width + 6:.0f}" y="{y + 12}">{value}</text>',
            ]
    size = f'width="640" height="{len(_KEYS) * _ROW + 16}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} rx="6" fill="#fff"/>', *parts, "</svg>\n"])

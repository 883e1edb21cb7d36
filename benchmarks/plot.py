"""Plots the first table of docs/figures.md, so that each figure is written down only once.

python -m benchmarks.plot   writes docs/images/quality-time.png
"""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"


def parse_first_table(page: str) -> list[dict[str, str]]:
    table = next(block for block in page.split("\n\n") if block.startswith("|"))
    header, _, *rows = ([c.strip(" `*") for c in line.split("|")] for line in table.splitlines())
    return [dict(zip(header, row, strict=True)) for row in rows]


def main() -> None:
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    for row in parse_first_table((DOCS / "figures.md").read_text()):
        name, j, time = row["Method"].replace("`", ""), float(row["J"]), row["ms per frame"]
        if time:
            point = float(time.replace(",", "")), j
            axes.plot(*point, "o", color="grey" if "grabCut" in name else "tab:orange")
            axes.annotate(name, point, (6, -4), textcoords="offset points")
        else:
            axes.axhline(j, color="grey", linestyle=":")
            axes.annotate(name, (0.99, j + 0.004), xycoords=("axes fraction", "data"), ha="right")
    axes.set(xscale="log", xlim=(7, 30_000), xlabel="ms a 480p frame, on two cores")
    axes.set(ylabel="J on DAVIS's training clips")
    figure.savefig(DOCS / "images/quality-time.png", dpi=110)


if __name__ == "__main__":
    main()

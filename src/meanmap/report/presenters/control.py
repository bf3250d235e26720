"""Many levels against one control."""

from meanmap.inference.control.result import ControlResult
from meanmap.report.charts import RANKED, Chart, Entry, Ranked, Tone, ranked_title
from meanmap.report.presenters.base import BasePresenter
from meanmap.report.presenters.test import LISTED
from meanmap.report.summary import Summary, TextTable, aligned
from meanmap.report.words import number, percent, spreads

_REPORTED = 500
_SCALE = "An effect is the distance from the control over all columns, in spreads of the control's rows."


class Presenter(BasePresenter[ControlResult]):
    def summary(self, *, whole: bool) -> Summary:
        result, found = self.result, len(self.result.discoveries)
        pairs, control = list(result.pairs.values()), result.control_label
        tone: Tone = "found"
        if found:
            some = f"{found:,} of {len(pairs):,} levels" if len(pairs) > 1 else pairs[0].labels[0]
            headline = f"Different: {some} differ{'s' * (found == 1)} from {control}."
            meaning = (
                f"On average, at most {percent(result.alpha)} of the levels found like this are false finds."
            )
        elif result.verdict == "cannot tell":
            headline, tone = f"Cannot tell whether any level differs from {control}.", "cannot tell"
            meaning = "No level has enough independent rows or groups to show a difference."
        else:
            headline, tone = f"No evidence that any level differs from {control}.", "quiet"
            meaning = f"The strongest is {pairs[0].labels[0]}, with q = {number(result.pvalue, 2)}."
        shown = pairs[: _REPORTED if whole else 2 * LISTED]
        table = TextTable(
            "Levels" if len(shown) == len(pairs) else f"The first {len(shown)} levels",
            ("Level", "Rows", "Effect", "p", "q", "Clearest in"),
            tuple(
                (
                    p.labels[0],
                    f"{p.size:,}",
                    spreads(p.effect),
                    number(p.pvalue, 2),
                    number(p.qvalue, 2),
                    p.view,
                )
                for p in shown
            ),
            _SCALE,
            tuple(self._tone(pair.qvalue) for pair in shown),
        )
        compared = sum(pair.size for pair in pairs)
        rows = f"{compared:,} rows were compared with the control's {result.control_size:,}."
        settings = ("Kernel", repr(result.kernel)), ("Level", f"{result.alpha:g}"), ("Rows", result.rows)
        return Summary(headline, tone, (meaning, rows), table, result.notes, settings)

    def text(self) -> str:
        summary, found = self.summary(whole=False), len(self.result.discoveries)
        rows = [
            (level, f"q = {q}", f"effect {effect}", f"clearest in {view}")
            for level, _, effect, _, q, view in summary.tables[0].rows[: min(found, LISTED)]
        ]
        return summary.text(["Levels that differ:", *aligned(rows, found), f"  {_SCALE}"] if found else [])

    def charts(self, columns: int) -> list[Chart]:
        pairs = list(self.result.pairs.values())
        entries = tuple(
            Entry(pair.labels[0], pair.effect, self._tone(pair.qvalue)) for pair in pairs[:RANKED]
        )
        key: dict[Tone, str] = {"found": "differs", "quiet": "no firm evidence"}
        caption = f"The strongest evidence comes first. {_SCALE}"
        return [Ranked(ranked_title("Levels", len(pairs)), "effect", entries, key, caption=caption)]

    def _tone(self, qvalue: float) -> Tone:
        return "found" if qvalue <= self.result.alpha else "quiet"

import datetime as dt

from cppol.records.ledger import Item, Request


def request(name="2026-03-01-audit", rows=3, purpose="audit"):
    night = dt.date(2026, 3, 1)
    return Request(
        id=name,
        purpose=purpose,
        night=night,
        opened=night,
        model="m",
        rows=rows,
        charged=rows,
        sheet=f"requests/{name}.csv",
        why="novel mass is at least 9%",
        body="",
    )


def items(texts):
    """Keys that sort against the sheet's order, so that a test of order can fail."""
    return [
        Item(item=f"r260301-k{len(texts) - n:05}", id=f"{n:04}", show={"text": text})
        for n, text in enumerate(texts)
    ]

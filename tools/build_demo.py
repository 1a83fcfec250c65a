"""Writes the demo's PDFs and questions into evalkit/benchmarks/demo_data/. All of it is invented."""

import json
from pathlib import Path

import pymupdf

TARGET = Path(__file__).parent.parent / "evalkit" / "benchmarks" / "demo_data"
Item = str | tuple[str, ...] | list[tuple[str, ...]]  # a paragraph; the lines of a picture; a table's rows

DOCUMENTS: dict[str, list[list[Item]]] = {
    "ferry-report.pdf": [
        [
            "Skerry Ferries: annual report",
            "Skerry Ferries was founded in the year 1974. The company has its head office in Port Ellery.",
            "The fleet has 9 vessels. The newest vessel is named Grey Petrel.",
        ],
        [
            "Routes",
            [
                ("Route", "Crossings"),
                ("Holm Sound route", "4120 crossings"),
                ("Tarn Island route", "2875 crossings"),
            ],
            "Winter storms closed the outer harbour more often than in any earlier season.",
        ],
        [
            "Passengers and fuel",
            "The panel below comes from the operations dashboard, as it stood at the close of December.",
            ("Passengers carried: 612400", "Diesel burned: 3180 tonnes", "Punctuality rate: 93.5%"),
            "The board thanks every crew for a safe and steady twelve months on the water.",
        ],
    ],
    "kiln-manual.pdf": [
        [
            "Ember K2 pottery kiln: owner's manual",
            "The warranty lasts 36 months. The kiln chamber is lined with Corvite.",
            "Keep the lid shut while firing, and never leave the kiln alone with children nearby.",
        ],
        [
            "Programmes",
            [("Programme", "Duration"), ("Bisque programme", "11 hours"), ("Glaze programme", "8 hours")],
            "安全须知。窑炉与墙壁的距离至少为45厘米。冷却时间为14小时。",
        ],
        [
            "Rating plate",
            "This plate is riveted to the back of the kiln. Quote it whenever you order any spare parts.",
            ("Rated power: 5400 watts", "Fuse rating: 32 amps", "Serial prefix: Quillon"),
            "Only a qualified electrician may open the control box or replace the supply cable.",
        ],
    ],
    "orchard-survey.pdf": [
        [
            "Vale of Marrow orchard survey",
            "The survey covered 58 orchards. The commonest apple variety is Amber Russet.",
            "Volunteers walked each orchard twice, once in blossom and once at harvest.",
        ],
        [
            "Harvest",
            [("Fruit", "Weight"), ("Pear harvest", "740 tonnes"), ("Plum harvest", "265 tonnes")],
            "A late frost thinned the blossom on the northern slopes.",
        ],
        [
            (
                "Field note, scanned",
                "Beehives counted: 127",
                "Oldest tree: 143 years",
                "Lead surveyor: Team Bramble",
            )
        ],
    ],
    "observatory-guide.pdf": [
        [
            "Cairn Hill Observatory: visitor guide",
            "The main mirror is 120 centimetres wide. Tours start at the Meridian Gate.",
            "Bring a warm coat, since the dome is kept as cold as the night outside.",
        ],
        [
            "Notice board",
            "A photograph of the notice that hangs beside the entrance, taken at the start of the season.",
            ("Clear nights last season: 164", "Lecture hall seats: 85", "Summit altitude: 1290 metres"),
            "Dogs may wait in the courtyard, where there is shade and a bowl of water.",
        ],
    ],
}
NONE = "Not answerable"
QUESTIONS = {
    "ferry-report.pdf": [
        ("In what year was Skerry Ferries founded?", "1974", 1, "text"),
        ("Where does the company have its head office?", "Port Ellery", 1, "text"),
        ("What is the newest vessel named?", "Grey Petrel", 1, "text"),
        ("How many crossings did the Tarn Island route have?", "2875", 2, "table"),
        ("How many passengers were carried?", "612400", 3, "pixels"),
        ("How many tonnes of diesel were burned?", "3180", 3, "pixels"),
        ("What was the punctuality rate?", "93.5%", 3, "pixels"),
        ("How much does a bicycle ticket cost?", NONE, 0, "none"),
    ],
    "kiln-manual.pdf": [
        ("How many months does the warranty last?", "36", 1, "text"),
        ("What is the kiln chamber lined with?", "Corvite", 1, "text"),
        ("How many hours does the glaze programme take?", "8", 2, "table"),
        ("窑炉与墙壁的距离至少为多少厘米？", "45", 2, "chinese"),
        ("冷却时间为多少小时？", "14", 2, "chinese"),
        ("How many watts is the rated power?", "5400", 3, "pixels"),
        ("How many amps is the fuse rating?", "32", 3, "pixels"),
        ("What is the serial prefix?", "Quillon", 3, "pixels"),
        ("Which colours are sold?", NONE, 0, "none"),
    ],
    "orchard-survey.pdf": [
        ("How many orchards did the survey cover?", "58", 1, "text"),
        ("Which apple variety is the commonest?", "Amber Russet", 1, "text"),
        ("How many tonnes was the plum harvest?", "265", 2, "table"),
        ("How many tonnes were the pear and plum harvests together?", "1005", 2, "table"),
        ("How many beehives were counted?", "127", 3, "pixels"),
        ("How many years has the oldest tree stood?", "143", 3, "pixels"),
        ("Who was the lead surveyor?", "Team Bramble", 3, "pixels"),
        ("How many tonnes was the cherry harvest?", NONE, 0, "none"),
    ],
    "observatory-guide.pdf": [
        ("How many centimetres wide is the main mirror?", "120", 1, "text"),
        ("Where do tours start?", "Meridian Gate", 1, "text"),
        ("How many clear nights were there last season?", "164", 2, "pixels"),
        ("How many seats does the lecture hall have?", "85", 2, "pixels"),
        ("How many metres is the summit altitude?", "1290", 2, "pixels"),
        ("Which bus goes uphill?", NONE, 0, "none"),
        ("Who designed the planetarium?", NONE, 0, "none"),
    ],
}


def picture(lines: tuple[str, ...]) -> bytes:
    page = pymupdf.open().new_page(width=400, height=30 + 30 * len(lines))
    page.draw_rect(page.rect, color=(0.3, 0.3, 0.3), fill=(0.94, 0.94, 0.94), width=4)
    for number, line in enumerate(lines):
        page.insert_text((24, 36 + 30 * number), line, fontsize=17)
    return page.get_pixmap(dpi=110, colorspace=pymupdf.csGRAY).tobytes("png")


def draw(page: pymupdf.Page, items: list[Item]) -> None:
    top = 60
    for position, item in enumerate(items):
        if isinstance(item, str):
            font, size = ("china-s" if not item.isascii() else "helv"), (11 if position else 18)
            page.insert_textbox((60, top, 535, top + 50), item, fontname=font, fontsize=size)
            top += 50
        elif isinstance(item, tuple):
            box = pymupdf.Rect(60, top, 460, top + 30 + 30 * len(item))
            page.insert_image(box, stream=picture(item))
            top += box.height + 24
        else:
            for row in item:
                for column, cell in enumerate(row):
                    page.draw_rect((60 + 200 * column, top, 260 + 200 * column, top + 30), width=0.5)
                    page.insert_text((68 + 200 * column, top + 19), cell, fontsize=11)
                top += 30
            top += 24


def main() -> None:
    TARGET.mkdir(exist_ok=True)
    for name, pages in DOCUMENTS.items():
        document = pymupdf.open()
        for items in pages:
            draw(document.new_page(), items)
        document.save(TARGET / name, deflate=True, garbage=4, no_new_id=True)
    rows = [
        {
            "id": f"{name.split('-')[0]}-{number}",
            "document": name,
            "question": question,
            "answer": answer,
            "format": "None"
            if not page
            else "Int"
            if answer.isdigit()
            else "Float"
            if "%" in answer
            else "Str",
            "pages": [page] if page else [],
            "source": source,
        }
        for name, questions in QUESTIONS.items()
        for number, (question, answer, page, source) in enumerate(questions, 1)
    ]
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    (TARGET / "questions.jsonl").write_text(lines, encoding="utf-8")


if __name__ == "__main__":
    main()

"""One small table, and the many forms in which people save it."""

import csv
import datetime
import gzip
import io
import json
import unicodedata

import numpy as np
import polars as pl
import xlsxwriter


def clean_table(rows=90):
    rng = np.random.default_rng(3)
    amount = rng.lognormal(7, 1, rows).round(2)
    risky = np.log(amount) + rng.normal(size=rows) > 7
    return pl.DataFrame(
        {
            "region": rng.choice(["NA", "EU", "None", "Zürich, Süd"], rows),
            "amount": amount,
            "change": [None if row % 9 == 4 else round(rng.normal(), 2) for row in range(rows)],
            "branch": rng.choice(["007", "012", "120"], rows),
            "opened": [
                datetime.date(2023, 1, 1) + datetime.timedelta(int(d)) for d in rng.integers(90, size=rows)
            ],
            "status": np.where(risky, "bad", "good"),
            "decision": np.where(risky ^ (rng.random(rows) < 0.2), "bad", "good"),
            "model_a": rng.random(rows).round(2),
            "model_b": (rng.random(rows) / 2).round(2),
        }
    )


CLEAN = clean_table()


def text(separator=",", *, names=CLEAN.columns, missing="", number=str, day=str, label=None, **writing):
    def spell(name, value, row):
        if value is None:
            return missing
        if isinstance(value, float):
            return number(value)
        if isinstance(value, datetime.date):
            return day(value)
        return label(value, row) if label and name in ("status", "decision") else value

    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, **{"lineterminator": "\n", **writing})
    writer.writerow(names)
    for row, record in enumerate(CLEAN.iter_rows(named=True)):
        writer.writerow([spell(name, value, row) for name, value in record.items()])
    return file.getvalue()


def with_lines(at, *lines):
    rows = text().splitlines()
    return "\n".join([*rows[:at], *lines, *rows[at:]]) + "\n"


def workbook(sheets, corner=(0, 0)):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(corner[0] + index, corner[1], row)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


def european(thousands):
    return lambda value: f"{value:,}".translate(str.maketrans({",": thousands, ".": ","}))


def dated(format):
    return text(day=lambda day: day.strftime(format))


GRID = [CLEAN.columns, *CLEAN.rows()]
RECORDS = json.loads(CLEAN.write_json())
MISSING_SPELLINGS = ["NA", "n/a", "NaN", "null", "None", "?", "-", "#N/A", ".", " "]

# Each of these must give exactly what clean.csv gives.
FORMS = {
    "clean.csv": text(),
    "semicolons.csv": text(";"),
    "tabs.tsv": text("\t"),
    "tabs.csv": text("\t"),
    "pipes.txt": text("|"),
    "packed.csv.gz": gzip.compress(text().encode()),
    "packed.TSV.GZ": gzip.compress(text("\t").encode()),
    "données [copy 2].csv": text(),
    "decimal-commas.csv": text(";", number=european("")),
    "quoted-decimal-commas.csv": text(number=european("")),
    "thousands-commas.csv": text(number="{:,}".format),
    "thousands-points.csv": text(";", number=european(".")),
    "thousands-spaces.csv": text(";", number=european("\u202f")),
    "thousands-apostrophes.csv": text(";", number=lambda value: f"{value:,}".replace(",", "'")),
    "exponents.csv": text(number="{:.8E}".format),
    "minus-signs.csv": text(number=lambda value: str(value).replace("-", "−")),
    "accounting.csv": text(number=lambda value: f"(${-value})" if value < 0 else f"${value:,}"),
    "bom.csv": text().encode("utf-8-sig"),
    "utf-16.txt": text("\t", lineterminator="\r\n").encode("utf-16"),
    "windows-1252.csv": text(";").encode("cp1252"),
    "decomposed-accents.csv": unicodedata.normalize("NFD", text()),
    "crlf.csv": text(lineterminator="\r\n"),
    "cr.csv": text(lineterminator="\r"),
    "all-quoted.csv": text(quoting=csv.QUOTE_ALL),
    "spaces-after-commas.csv": text("|").replace("Zürich, Süd", '"Zürich, Süd"').replace("|", ", "),
    "trailing-separators.csv": text(lineterminator="\r\n").replace("\r\n", ",\n"),
    "excel-hint.csv": "sep=;\n" + text(";"),
    "titles.csv": with_lines(0, "Loans, first quarter", "", "# Exported: 2024-04-02"),
    "padded-titles.csv": with_lines(0, "Loan report,,,,,,,,", ",,,,,,,,"),
    "group-names.csv": with_lines(0, "Where,Money,Trend,,When,Truth,Call,Losses,"),
    "empty-rows.csv": with_lines(7, "", ",,,,,,,,", "   ") + "\n\n",
    "blank-line.csv": with_lines(1, ""),
    "joined-files.csv": with_lines(40, ",".join(CLEAN.columns)),
    "header-spaces.csv": text(names=[f" {name} " for name in CLEAN.columns]),
    "header-case.csv": text(names=[name.upper() for name in CLEAN.columns]),
    "label-spaces.csv": text(label=lambda label, row: f" {label} " if row % 3 else label),
    "label-case.csv": text(label=lambda label, row: [label.upper(), label.title(), *[label] * 3][row % 5]),
    **{f"missing-{index}.csv": text(missing=word) for index, word in enumerate(MISSING_SPELLINGS)},
    "day-first.csv": dated("%d/%m/%Y"),
    "month-first.csv": dated("%m/%d/%y"),
    "dotted-dates.csv": dated("%d.%m.%Y"),
    "year-first.csv": dated("%Y/%m/%d"),
    "month-names.csv": dated("%d %b %Y"),
    "long-dates.csv": dated("%B %d, %Y"),
    "midnights.csv": dated("%Y-%m-%dT00:00:00Z"),
    "offsets.csv": dated("%Y-%m-%d 05:30:00+05:30"),
    "table.xlsx": workbook({"Loans": GRID}),
    "titled.xlsx": workbook({"Notes": [["Read me"], ["first"]], "Loans": [["Loans"], [], *GRID]}, (1, 1)),
    "table.parquet": parquet(CLEAN),
    "table.jsonl": CLEAN.write_ndjson(),
    "packed.jsonl.gz": gzip.compress(CLEAN.write_ndjson().encode()),
    "python-nan.jsonl": CLEAN.write_ndjson().replace("null", "NaN"),
    "array.json": json.dumps(RECORDS, indent=1),
}


def write(folder, name, contents=None):
    contents = FORMS[name] if contents is None else contents
    path = folder / name
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return path

"""Workbooks, written by other libraries than the one that reads them. Each takes rows by the name of their sheet."""

import io

import openpyxl
from odf import opendocument, table, text


def xlsx(sheets):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(content)
    return content.getvalue()


def ods(sheets):
    document, content = opendocument.OpenDocumentSpreadsheet(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = table.Table(name=name)
        for values in rows:
            row = table.TableRow()
            for value in values or [""]:
                row.addElement(_cell(value))
            sheet.addElement(row)
        document.spreadsheet.addElement(sheet)
    document.write(content)
    return content.getvalue()


def _cell(value):
    if isinstance(value, bool):
        return table.TableCell(valuetype="boolean", booleanvalue=str(value).lower())
    if isinstance(value, int | float):
        return table.TableCell(valuetype="float", value=value)
    cell = table.TableCell(valuetype="string")
    cell.addElement(text.P(text=value))
    return cell

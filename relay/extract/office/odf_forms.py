"""The answers in an OpenDocument's forms.

The controls are listed apart from the places where they are drawn.
"""

from relay.extract.office.archive import Element, attributes, name_of
from relay.extract.office.flow import count
from relay.extract.office.symbols import tick


def control_answer(control: Element | None) -> str:
    if control is None:
        return ""
    found = attributes(control)
    if name_of(control) in ("checkbox", "radio"):
        states = (found.get(name) for name in ("current-state", "current-selected", "state", "selected"))
        return (
            f"{tick(next(filter(None, states), '') in ('checked', 'true'))} {found.get('label', '')}".strip()
        )
    if name_of(control) == "listbox":
        options = [attributes(each) for each in control.iterfind("{*}option")]
        state = "current-selected" if any("current-selected" in each for each in options) else "selected"
        return ", ".join(each.get("label", "") for each in options if each.get(state) == "true")
    if name_of(control) in ("password", "hidden"):
        return ""
    return found.get("current-value") or found.get("label") or found.get("value", "")


def field_answer(mark: Element) -> str:
    """Of a form's field that came from Word."""
    given = [(each.get("name"), each.get("value", "")) for each in map(attributes, mark)]
    if attributes(mark).get("type", "").endswith("CHECKBOX"):
        return tick(("Checkbox_Checked", "true") in given)
    entries = [text for name, text in given if name == "Dropdown_ListEntry"]
    return "".join(entries[count(dict(given).get("Dropdown_Selected"), 0) :][:1])

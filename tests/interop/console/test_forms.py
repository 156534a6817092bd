"""The playground's forms, which are made from skills' schemas."""

import json

import pytest
from playwright.sync_api import expect

from .steps import button, last_reply

ORDER = {
    "id": "order",
    "name": "Order",
    "inputSchema": {
        "type": "object",
        "required": ["item", "count"],
        "properties": {
            "item": {"type": "string", "description": "What to order."},
            "count": {"type": "integer", "maximum": 9},
            "budget": {"anyOf": [{"type": "number"}, {"type": "null"}]},
            "size": {"$ref": "#/$defs/Size"},
            "wrapped": {"type": "boolean"},
            "notes": {"type": "array", "items": {"type": "string"}},
            "coupon": {"type": "string"},
        },
        "$defs": {"Size": {"enum": ["small", "large"]}},
    },
}


@pytest.fixture
def shop(worker):
    return worker(ORDER)


@pytest.fixture
def page(gateway, shop, visit):
    page = visit(gateway, f"playground/{shop.name}")
    page.get_by_label("item").fill("honey")
    return page


def test_each_argument_is_sent_with_its_type_and_empty_ones_are_left_out(page, shop):
    expect(page.get_by_label("item")).to_have_accessible_description("string · What to order.")
    page.get_by_label("count").fill("2")
    page.get_by_label("budget").fill("9.5")
    page.get_by_label("size").select_option(label="large")
    page.get_by_label("wrapped").select_option(label="false")
    button(page, "Add to notes").click()
    page.keyboard.type("runny")
    button(page, "Send").click()
    task = shop.take()
    assert task["skill"] == "order"
    assert [part["data"] for part in task["parts"]] == [
        {"item": "honey", "count": 2, "budget": 9.5, "size": "large", "wrapped": False, "notes": ["runny"]}
    ]


def test_a_missing_or_malformed_argument_is_pointed_at_and_not_sent(page):
    for text in ("", "two"):
        page.get_by_label("count").fill(text)
        button(page, "Send").click()
        expect(page.get_by_label("count")).to_be_focused()
    assert "whole number" in page.get_by_label("count").evaluate("(input) => input.validationMessage")
    expect(last_reply(page)).to_be_hidden()


def test_the_gateways_refusal_shows_and_the_form_keeps_its_values(page):
    page.get_by_label("count").fill("10")
    button(page, "Send").click()
    expect(last_reply(page)).to_contain_text("count")
    expect(page.get_by_label("item")).to_have_value("honey")


def test_raw_json_carries_the_values_both_ways(page):
    page.get_by_label("Raw JSON").check()
    expect(page.get_by_label("Message as JSON")).to_have_value('{\n  "item": "honey"\n}')
    page.get_by_label("Message as JSON").fill('{"item": "wax", "count": 3}')
    page.get_by_label("Raw JSON").uncheck()
    expect(page.get_by_label("item")).to_have_value("wax")
    expect(page.get_by_label("count")).to_have_value("3")


def test_a_long_integer_keeps_every_digit(gateway, visit):
    page = visit(gateway, "playground/fixture?skill=add")
    page.get_by_label("a", exact=True).fill("9007199254740993")
    page.get_by_label("b", exact=True).fill("2")
    button(page, "Send").click()
    expect(last_reply(page).locator(".output")).to_have_text("9007199254740995")


TRIP = {
    "id": "trip",
    "name": "Trip",
    "inputSchema": {
        "required": ["stops"],
        "properties": {
            "stops": {"type": "array", "items": {"$ref": "#/$defs/Stop"}},
            "leaves": {"type": "string", "format": "date-time"},
            "home": {"$ref": "#/$defs/Stop"},
        },
        "$defs": {
            "Stop": {
                "type": "object",
                "required": ["city"],
                "properties": {"city": {"type": "string"}, "day": {"type": "string", "format": "date"}},
            }
        },
    },
}


def test_a_list_of_objects_has_rows_and_dates_have_pickers(gateway, worker, visit):
    agent = worker(TRIP)
    page = visit(gateway, f"playground/{agent.name}", timezone_id="America/St_Johns")
    for city in ("Oslo", "Lima", "Pune"):
        button(page, "Add to stops").click()
        page.keyboard.type(city)
    button(page, "Remove stops 2").click()
    day = page.get_by_role("group", name="stops 2").get_by_label("day")
    expect(day).to_have_attribute("type", "date")
    day.fill("2031-02-03")
    page.get_by_label("leaves").fill("2031-02-01T08:30")
    page.reload()
    expect(day).to_have_value("2031-02-03")
    button(page, "Send").click()
    assert agent.take()["parts"][0]["data"] == {
        "stops": [{"city": "Oslo"}, {"city": "Pune", "day": "2031-02-03"}],
        "leaves": "2031-02-01T08:30:00-03:30",
    }


def test_a_time_from_the_json_shows_as_local_and_is_sent_as_written(gateway, worker, visit):
    agent = worker(TRIP)
    page = visit(gateway, f"playground/{agent.name}", timezone_id="Asia/Tokyo")
    expect(button(page, "Add to stops")).to_be_visible()
    message = {"leaves": "2031-02-01T08:30:00.250Z", "stops": [{"city": "Oslo"}]}
    page.get_by_label("Raw JSON").check()
    page.get_by_label("Message as JSON").fill(json.dumps(message))
    page.get_by_label("Raw JSON").uncheck()
    expect(page.get_by_label("leaves")).to_have_value("2031-02-01T17:30")
    button(page, "Send").click()
    assert agent.take()["parts"][0]["data"] == message


def test_a_schema_that_holds_itself_ends_in_json(gateway, worker, visit):
    schema = {"type": "object", "properties": {"name": {"type": "string"}, "parent": {"$ref": "#"}}}
    page = visit(gateway, f"playground/{worker({'id': 'tree', 'name': 'Tree', 'inputSchema': schema}).name}")
    expect(page.get_by_label("name", exact=True)).to_have_count(4)
    expect(page.get_by_placeholder("JSON")).to_have_count(1)

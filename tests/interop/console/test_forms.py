"""The playground's forms, which are made from skills' schemas."""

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
    page.get_by_label("notes").fill('["runny"]')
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

"""Each condition in a question is applied, or else the answer is not complete."""

from datetime import date

import polars as pl
import pytest

pytestmark = pytest.mark.slow

ORDERS = pl.DataFrame(
    {
        "region": ["North", "North", "North", "South", "South", "East"],
        "origin": ["Rome", "Rome", "Oslo", "Oslo", "Rome", "Rome"],
        "dest": ["Oslo", "Oslo", "Rome", "Rome", "Oslo", "Oslo"],
        "store": [7, 7, 7, 8, 8, 9],
        "clerk": ["ana", "bo", "cy", "di", "ed", "zoe"],
        "grade": ["A", "A", "B", "B", "B", "B"],
        "status": ["paid", "paid", "paid", "paid", "cancelled", "cancelled"],
        "returned": [True, False, False, False, False, True],
        "amount": [100.0, 200.0, 7.0, 50.0, 95.0, float("nan")],
        "quantity": [1, 2, 3, 4, 5, 7],
        "ordered": [date(2025, 2, 27)] * 3 + [date(2025, 3, day) for day in (1, 15, 31)],
        "shipped": [date(2025, 3, 1)] * 2 + [date(2025, 4, 2)] * 4,
    }
)


@pytest.mark.parametrize(
    ("question", "plan", "value"),
    [
        ("How many orders are not paid?", 'count("orders not paid")', 2),
        ("How many orders were returned?", 'count("returned")', 2),
        ("How many orders were not returned?", 'count("not returned")', 4),
        ("How many were not returned in North?", 'count("not returned in North")', 2),
        ("How many in store 7 are over $100?", 'count("store 7")', 1),
        ("How many more in March than in January?", 'difference("March", "January")', 3),
        ("What share of those with quantity over 2 are in North?", 'percent("North", "all")', 25),
        ("How many on 15 March 2025?", 'count("all")', 1),
        ("How many after March 1, 2025?", 'count("all")', 2),
        ("How many have grade A?", 'count("grade A")', 2),
        ("How many are in North or East?", 'count("North or East")', 4),
        ("How many have dest Oslo?", 'count("dest Oslo")', 4),
        ("How many have a quantity between 2 and 4?", 'count("quantity between 2 and 4")', 3),
        ("How many have a quantity of 5 or more?", 'count("quantity 5 or more")', 2),
        ("How many orders are there in March?", 'count("March")', 3),
        ("How many between 2025-03-01 and 2025-03-31?", 'count("all")', 3),
        ("How many after 2025-03-01?", 'count("all")', 2),
        ("How many shipped after 2025-03-01?", 'count("shipped")', 4),
        ("What is the mean amount?", 'mean("amount", "all")', 90.4),
        (
            "Total quantity by region?",
            'sum("quantity", "all")',
            {"South": 9, "East": 7, "North": 6},
        ),
        ("Of those with quantity over 2, what share are in North?", 'percent("North", "all")', 25),
        ("What share have a quantity over 4?", 'percent("all", "all")', pytest.approx(100 / 3)),
    ],
)
def test_a_condition_on_a_table_is_applied(ask, question, plan, value):
    asked = ask(question, plan, data={"df": ORDERS})
    assert asked.outcome == ("complete", value), asked.final


@pytest.mark.parametrize(
    ("question", "plan"),
    [
        ("How many have an amount over 1 million?", 'count("all")'),
        ("How many have a quantity of more than two?", 'count("all")'),
        ("How many are there this month?", 'count("all")'),
        ("How many are neither paid nor cancelled?", 'count("paid or cancelled")'),
        ("How many are outside North?", 'count("North")'),
        ("How many are between 22:00 and 02:00?", 'count("all")'),
        ("How many orders are not paid?", 'count("paid")'),
        ("How many orders have no amount?", 'count("no amount")'),
        ("How many have a quantity not over 4?", 'count("all")'),
        ("How many orders were refunded?", 'count("refunded")'),
        ("How many orders were Refunded?", 'count("Refunded")'),
        ("How many regions are there?", 'count("regions")'),
        ("How many are cancelled or in East?", 'count("cancelled or East")'),
        ("How many go from Rome to Oslo?", 'count("Rome to Oslo")'),
        ("How many have an amount over 1k?", 'count("all")'),
        ("What share of the total amount is from North?", 'percent("North", "all")'),
        ("How does the amount differ, North to South?", 'difference("North", "South")'),
        ("What is the second most common region?", 'most_common("region", "all")'),
        ("Name the top three regions.", 'most_common("region", "all")'),
        ("How many on 9999-12-31?", 'count("all")'),
    ],
)
def test_a_condition_that_is_not_applied_is_owned_up_to(ask, question, plan):
    assert ask(question, plan, data={"df": ORDERS}).final.status == "partial"


def test_an_unlisted_value_is_sought_in_every_column(ask):
    assert ask("How many did zoe take?", 'count("zoe")', data={"df": ORDERS}).outcome == (
        "partial",
        1,
    )


def test_a_second_step_keeps_the_column_of_what_was_found(ask):
    question = "Take the store with the most orders. What is its total quantity?"
    plans = 'x = most_common("store", "orders")', 'sum("quantity", "7")'
    assert ask(question, *plans, data={"df": ORDERS}).outcome == ("complete", 6)


@pytest.mark.parametrize(
    ("question", "plan", "outcome"),
    [
        ("How many do not contain 'valve'?", "count(\"not contain 'valve'\")", ("complete", 7)),
        ("How many are not errors?", 'count("not errors")', ("complete", 8)),
        ("How many have 'valve' or 'pipe'?", "count(\"'valve' or 'pipe'\")", ("complete", 6)),
        ("How many errors or warnings?", 'count("errors or warnings")', ("complete", 4)),
        ("How many records at 10:01?", 'count("10:01")', ("complete", 3)),
        (
            "What share of errors come from tank?",
            'percent("tank", "errors")',
            ("complete", 200 / 3),
        ),
        ("How many errors after 11am?", 'count("errors")', ("partial", 3)),
        ("How many errors in the last hour?", 'count("errors")', ("partial", 3)),
        ("When was the second error?", 'first_time("error")', ("partial", "2026-03-01 10:01:03")),
    ],
)
def test_a_condition_on_a_log(ask, question, plan, outcome):
    assert ask(question, plan).outcome == outcome


def test_a_tables_own_name_is_no_condition(ask):
    data = {"orders": ORDERS.with_row_index("order_id")}
    asked = ask("How many orders are in North?", 'count("North")', data=data)
    assert asked.outcome == ("complete", 3)

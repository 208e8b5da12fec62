"""Signing in and out, and the users page, with tabs that have gone out of date."""

from playwright.sync_api import expect

from dolor_ward.accounts import Accounts
from tests.support.browsers import sign_in

NOTE = "turned at ten"


def test_an_old_tab_restores_no_role_and_no_change_signs_nobody_out(ward, open_page):
    wall, page, accounts = (
        ward.client("viewer"),
        open_page("admin", path="/users"),
        Accounts(ward.database),
    )
    nurse, viewer = (page.get_by_role("region", name=name) for name in ("nurse", "viewer"))
    accounts.set_role("nurse", "viewer")
    nurse.get_by_label("Role").select_option("admin")
    nurse.get_by_role("button", name="Set role").click()
    expect(page.locator("#toast")).to_contain_text("role is now viewer")
    nurse.get_by_label("New password").fill("another long password")
    with page.expect_navigation():
        nurse.get_by_role("button", name="Set password").click()
    assert accounts.role_of("nurse") == "viewer"
    assert accounts.sign_in("nurse", "another long password", "here")
    with page.expect_navigation():
        viewer.get_by_role("button", name="Set role").click()
    assert wall.get("/").is_success


def test_an_ended_session_hides_the_notes_and_signing_in_returns_to_the_page(
    ward, puppets, open_page
):
    ward.client().post("/beds/bed1/note", data={"kind": "note", "note": NOTE})
    page, sheet = open_page(path="/beds/bed1"), open_page(path="/handover")
    expect(page.get_by_text(NOTE)).to_be_visible()
    with ward.database.writing() as connection:
        connection.execute("UPDATE sessions SET ends = 0")

    expect(sheet.get_by_text(NOTE)).to_be_visible()
    sheet.get_by_role("button", name="Sign out").click()
    expect(sheet).to_have_url("/sign-in")

    expect(page.get_by_text("This screen was signed out")).to_be_visible()
    expect(page.get_by_text(NOTE)).to_be_hidden()
    page.get_by_role("link", name="Sign in").click()
    sign_in(page)
    expect(page).to_have_url("/beds/bed1")

"""A class on one server: behind nginx, across a restart, and each with their own experiments."""

import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

import cartpole_core as lab
from tests.harness import ROOT, button, dashboard, free_port, go_to, new_page, wait_until
from tests.ui.browsing import frame_number, shown_id, shows

pytestmark = pytest.mark.slow
PASSPHRASE = "pôle à gauche"


def sign_in(page, address, name, passphrase=PASSPHRASE):
    if address:
        page.goto(address)
    page.get_by_label("Your name").fill(name)
    page.get_by_label("Class passphrase").fill(passphrase)
    page.keyboard.press("Enter")


@contextmanager
def nginx(folder, server, strips):
    """With the manual's own lines. Its name is another than the lab's, as a real proxy's is."""
    if not (program := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("this needs nginx")
    certificate = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -keyout {folder}/key -out {folder}/certificate"
    subprocess.run(["openssl", *certificate.split()], check=True, capture_output=True)
    [lines] = re.findall(r"```nginx\n(.*?)```", (ROOT / "docs" / "teaching.md").read_text("utf-8"), re.DOTALL)
    lines, port = lines.replace("http://127.0.0.1:8501/", server.url + "/" * strips), free_port()
    scratch = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; events {{}} http {{ access_log off; {scratch} server {{ "
        f"listen 127.0.0.1:{port} ssl; ssl_certificate {folder}/certificate; "
        f"ssl_certificate_key {folder}/key; {lines} }} }}"
    )
    process = subprocess.Popen([program, "-e", folder / "log", "-c", folder / "nginx.conf"])
    try:
        wait_until((folder / "pid").exists, 20)
        yield f"https://lab.localhost:{port}"
    finally:
        process.terminate()
        process.wait()


@pytest.mark.parametrize("strips", [True, False])
def test_everything_works_through_nginx_with_tls_under_a_prefix(browser, tmp_path, strips):
    base = {} if strips else {"STREAMLIT_SERVER_BASE_URL_PATH": "/cartpole"}
    with dashboard(CARTPOLE_LAB_PASSPHRASE=PASSPHRASE, **base) as server, nginx(tmp_path, server, strips) as site:
        page, strays = new_page(browser, ignore_https_errors=True), []
        page.on(
            "request",
            lambda each: each.url.startswith((f"{site}/cartpole/", "data:", "blob:")) or strays.append(each.url),
        )
        page.on("response", lambda each: "/lab/" in each.url and each.status >= 400 and strays.append(each.url))
        sign_in(page, f"{site}/cartpole/?agent=cem&seeds=2&steps=3000", "Ada")
        button(page, "Train").click()
        shows(page, "seeds solved")
        expect(page.locator(".js-plotly-plot").first).to_be_visible()
        go_to(page, "Replay")
        shows(page, "Every step (CSV)")
        wait_until(lambda: frame_number(page) > 3)
        go_to(page, "Play")
        shows(page, "to start")
        with page.expect_response(re.compile("push=left")):
            page.get_by_role("button", name="Push left").click()
        go_to(page, "Train")
        with page.expect_response(re.compile("/lab/frames/")):
            page.get_by_role("slider", name="Population").press("ArrowRight")
            button(page, "Train").click()
        page.close()
        assert strays == []


def test_an_experiment_is_its_browsers_across_restarts(browser):
    ada, bob, port = new_page(browser), new_page(browser), free_port()
    with dashboard(port=port, CARTPOLE_LAB_PASSPHRASE=PASSPHRASE) as server:
        sign_in(ada, f"{server.url}/?agent=cem&seeds=2&steps=3000", "Ada <b>")
        button(ada, "Train").click()
        shows(ada, "Train longer")
        key = shown_id(ada)
        sign_in(bob, f"{server.url}/?id={key}", "Bob")
        shows(bob, "These results are Ada <b>'s")
        go_to(bob, "Compare")
        shows(bob, "There is nothing to compare yet")
        button(bob, "Everyone's").click()
        shows(bob, "seeds solved")
        bob.goto(f"{server.url}/compare?ids={key}")
        shows(bob, "Load into Train")
        expect(button(bob, "Delete")).to_have_count(0)
    with dashboard(port=port, CARTPOLE_LAB_PASSPHRASE=PASSPHRASE):
        bob.reload()
        shows(bob, "Load into Train")
    with dashboard(port=port, CARTPOLE_LAB_PASSPHRASE="another one"):
        sign_in(ada, None, "Ada", "another one")  # Her open tab asks by itself.
        shows(ada, "Train longer")
        ada.goto(f"{server.url}/compare?ids={key}")
        button(ada, "Delete").click()
        wait_until(lambda: lab.load(key).deleted)
        ada.close()
        bob.close()

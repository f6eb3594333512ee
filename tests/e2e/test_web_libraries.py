"""Libraries from npm that lean on workers, WebGL and WebAssembly do their job in a session."""

import sqlite3
from contextlib import closing

import pytest

from harness import ROOT, until
from harness.browsing import Browser, click, text
from harness.journey import assert_asked_only
from harness.node import install_packages
from harness.platform import serve_folder
from harness.site import Site

PDF = """%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 400 300] /Contents 4 0 R
  /Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>>> endobj
4 0 obj <</Length 74>> stream
0 0 1 rg 0 0 200 150 re f 1 0 0 rg BT /F 60 Tf 20 200 Td (Invoice 7) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
"""


@pytest.fixture(scope="module")
def browser(daemon):
    install_packages()
    with Site({"/": "", "/invoice.pdf": PDF}) as site:
        for package in "pdfjs-dist", "monaco-editor/min", "three/build", "sql.js/dist":
            serve_folder(site, f"/{package}", ROOT / "node_modules" / package)
        with daemon.open(url=site.url, grants=["files"]) as session:
            yield Browser(session, site)
            assert_asked_only(session, site.host)


def count_pixels(browser, wanted):
    picture = browser.session.screenshot().convert("RGB").crop((0, 100, 1280, 800))
    return sum(count for count, colour in picture.getcolors(1 << 20) if wanted(*colour))


def test_pdf_js_renders_a_document_in_its_worker(browser):
    browser.show("""<canvas id=canvas width=400 height=300></canvas><script type=module>
        import * as pdfjs from '/pdfjs-dist/build/pdf.min.mjs';
        pdfjs.GlobalWorkerOptions.workerSrc = '/pdfjs-dist/build/pdf.worker.min.mjs';
        const worker = new pdfjs.PDFWorker();
        const page = await (await pdfjs.getDocument({url: '/invoice.pdf', worker,
            standardFontDataUrl: '/pdfjs-dist/standard_fonts/'}).promise).getPage(1);
        await page.render({canvas, viewport: page.getViewport({scale: 1})}).promise;
        report([worker.port instanceof Worker, (await page.getTextContent()).items[0].str])
        </script>""")
    assert browser.reported() == [[True, "Invoice 7"]]
    until(lambda: count_pixels(browser, lambda *colour: colour == (0, 0, 255)) == 200 * 150)
    assert count_pixels(browser, lambda *colour: colour == (255, 0, 0)) > 1000


def test_monaco_finds_the_error_in_typed_code(browser):
    browser.session.request("GET", "/console?clear=true").ok()
    browser.show("""<div id=box style='height: 500px'></div>
        <script src=/monaco-editor/min/vs/loader.js></script><script>
        require.config({paths: {vs: '/monaco-editor/min/vs'}});
        require(['vs/editor/editor.main'], () => {
            monaco.editor.create(box, {language: 'typescript'});
            monaco.editor.onDidChangeMarkers(() =>
                report(monaco.editor.getModelMarkers({}).map(marker => marker.message)));
            requestAnimationFrame(() => report('ready'));
        })</script>""")
    until(lambda: "ready" in browser.site.reports(), 60)
    browser.session.act(click(600, 300), text("const word: string = 7;"))
    until(lambda: ["Type 'number' is not assignable to type 'string'."] in browser.site.reports(),
          60)
    # Without its worker it would warn, and do the work on the page's thread.
    assert browser.session.request("GET", "/console").ok().json["errors"] == []


def test_three_js_draws_a_lit_scene_that_a_click_changes(browser):
    browser.show("""<body style='margin: 0'><script type=module>
        import * as three from '/three/build/three.module.js';
        const renderer = new three.WebGLRenderer({antialias: true});
        const camera = new three.PerspectiveCamera(50, 1280 / 600);
        const ball = new three.Mesh(new three.SphereGeometry(),
            new three.MeshStandardMaterial({color: 'red'}));
        const light = new three.DirectionalLight('white', 3);
        const scene = new three.Scene().add(ball, light);
        camera.position.z = light.position.z = 4;
        renderer.setSize(1280, 600);
        document.body.append(renderer.domElement);
        renderer.render(scene, camera);
        onclick = () => { ball.material.color.set('lime'); renderer.render(scene, camera) };
        </script>""")
    until(lambda: count_pixels(browser, lambda red, green, _: red > green + 100) > 50000)
    assert len(browser.session.screenshot().crop((500, 300, 780, 500)).getcolors(1 << 20)) > 50
    browser.session.act(click(640, 400))
    until(lambda: count_pixels(browser, lambda red, green, _: green > red + 100) > 50000)


def test_sql_js_makes_a_database_that_sqlite_reads(browser, tmp_path):
    browser.show("""<input aria-label=Statement id=field><script>
        const worker = new Worker('/sql.js/dist/worker.sql-wasm.js');
        worker.postMessage({action: 'open'});
        field.onchange = () => {
            worker.postMessage({action: 'exec', sql: field.value});
            worker.postMessage({action: 'export'});
        };
        worker.onmessage = ({data}) => data.buffer && Object.assign(document.createElement('a'),
            {href: URL.createObjectURL(new Blob([data.buffer])), download: 'squares.db'}).click();
        </script>""")
    browser.press("Statement")
    browser.session.act(text("create table squares as with recursive n(i) as (values (1) union "
                             "select i + 1 from n where i < 1000) select i * i as s from n\n"))
    listed = until(lambda: browser.session.request("GET", "/downloads").ok().json["downloads"])
    saved = tmp_path / "squares.db"
    saved.write_bytes(browser.session.request("GET", f"/files/{listed[0]['path']}").ok().body)
    with closing(sqlite3.connect(saved)) as database:
        assert database.execute("select sum(s) from squares").fetchone() == (333833500,)

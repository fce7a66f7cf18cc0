// The playground and the package in headless Chromium. SCREENSHOTS may name a folder for pictures of the page.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const { PACKED, CHROMIUM, CHECKOUT, SCREENSHOTS } = process.env;
const spirel = await import(pathToFileURL(`${PACKED}/index.js`));
const blurText = readFileSync(`${CHECKOUT}/crates/spirel/examples/blur.spvasm`, "utf8");
const browser = await chromium.launch({ executablePath: CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

/** Opens the playground as a file with the network off, and checks that it asked for nothing else. */
function inPlayground(name, steps, options = {}) {
  test(name, async () => {
    const page = await browser.newPage({ offline: true, viewport: { width: 1400, height: 860 }, ...options });
    page.setDefaultTimeout(120_000);
    const [url, troubles] = [pathToFileURL(`${PACKED}/playground.html`).href, []];
    page.on("request", (it) => it.url() === url || it.url().startsWith("blob:") || troubles.push(it.url()));
    page.on("console", (message) => troubles.push(message.text()));
    page.on("pageerror", (error) => troubles.push(error.message));
    const settled = () => page.waitForSelector("body[aria-busy=false]");
    await page.goto(url);
    await settled();
    await steps(page, settled);
    if (SCREENSHOTS) await page.screenshot({ path: `${SCREENSHOTS}/${name}.png`, fullPage: true });
    assert.deepEqual(troubles, []);
    await page.close();
  });
}

inPlayground("the example is optimized and drawn", async (page, settled) => {
  const module = spirel.assemble(await page.inputValue("#source"));
  assert.equal(await page.textContent("#listing"), spirel.disassemble(spirel.optimize(module)));
  const colors = await page.$$eval("canvas", (all) =>
    all.map((it) => new Set(new Uint32Array(it.getContext("2d").getImageData(0, 0, 160, 160).data.buffer)).size),
  );
  assert.ok(colors.length === 2 && colors.every((count) => count > 10), `${colors}`);

  await page.getByLabel("Size (-Os)").check();
  await page.getByLabel("Strip debug").check();
  await settled();
  const small = spirel.optimize(module, { flags: ["-Os", "--strip-debug"] });
  assert.ok((await page.textContent("#size-after")).startsWith(`${small.length.toLocaleString("en")} bytes`));
  const [download] = await Promise.all([page.waitForEvent("download"), page.click("#download")]);
  assert.deepEqual(new Uint8Array(readFileSync(await download.path())), small);
});

inPlayground(
  "errors are shown at their lines",
  async (page, settled) => {
    for (const wrong of ["OpFAd", "OpIAdd"]) {
      const text = `; OpNop\n${blurText.replace("OpFAdd", wrong)}`;
      await page.fill("#source", text);
      await settled();
      const line = text.split("\n").findIndex((it) => it.includes(`${wrong} %float`)) + 1;
      await page.getByRole("button", { name: `Line ${line}` }).click();
      const selected = await page.$eval("#source", (it) => it.value.slice(it.selectionStart, it.selectionEnd));
      assert.ok(selected.includes(`%more = ${wrong}`), selected);
      assert.equal(await page.textContent("#listing"), "");
    }
  },
  { colorScheme: "dark" },
);

inPlayground(
  "a dropped module's text stays text",
  async (page, settled) => {
    const markup = "</textarea></pre><img src=x onerror=console.log(1)>";
    const drop = async (bytes) => {
      const dataTransfer = await page.evaluateHandle((contents) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([new Uint8Array(contents)], "dropped.spv"));
        return transfer;
      }, Array.from(bytes));
      await page.dispatchEvent("main", "drop", { dataTransfer });
      await settled();
    };
    await drop([1, 2, 3]);
    assert.equal(await page.locator("#problems li").count(), 1);
    await drop(spirel.assemble(blurText.replace('"main"', `"${markup}"`)));
    assert.ok((await page.inputValue("#source")).includes(markup));
    assert.ok((await page.textContent("#listing")).includes(markup));
    await page.fill("#extra", `"--${markup}"`);
    await settled();
    assert.ok((await page.textContent("#problems")).includes("<img"));
    assert.equal(await page.locator("img").count(), 0);
  },
  { viewport: { width: 420, height: 800 } },
);

test("the package loads in a browser", async () => {
  const page = await browser.newPage();
  // Every request is answered here, from the packed folder.
  await page.route("**/*", (route) => {
    const { pathname } = new URL(route.request().url());
    return route.fulfill(pathname === "/" ? { contentType: "text/html", body: "" } : { path: PACKED + pathname });
  });
  await page.goto("http://localhost/");
  const optimized = await page.evaluate(async (text) => {
    const { assemble, optimize } = await import("/index.js");
    return [...optimize(assemble(text))];
  }, blurText);
  assert.deepEqual(optimized, [...spirel.optimize(spirel.assemble(blurText))]);
});

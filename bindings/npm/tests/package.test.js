// The installed package against the command. tests/run copies this file beside the install.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as spirel from "spirel";

const text = (path) => readFileSync(`${process.env.CHECKOUT}/${path}`, "utf8");
const [lightingText, blurText] = ["examples/lighting.spvasm", "crates/spirel/examples/blur.spvasm"].map(text);
const [lighting, blur] = [lightingText, blurText].map((listing) => spirel.assemble(listing));
const command = (input, ...args) => new Uint8Array(execFileSync(process.env.SPIREL, [...args, "-"], { input }));
const printed = (input, ...args) => new TextDecoder().decode(command(input, ...args));

test("optimize gives the command's bytes", () => {
  assert.deepEqual(spirel.optimize(lighting), command(lighting, "opt", "-O", "-o", "-"));
  for (const flags of [[], ["-Os", "--strip-debug", "--preserve-bindings"], ["--float", "exact", "-O"]]) {
    const expected = command(lighting, "opt", "--target-env=vulkan1.3", ...flags, "-o", "-");
    assert.deepEqual(spirel.optimize(lighting, { targetEnv: "vulkan1.3", flags }), expected);
  }
});

test("any view goes in, and a result outlives later calls", () => {
  const [first, expected] = [spirel.optimize(blur), command(blur, "opt", "-O", "-o", "-")];
  for (const view of [blur.buffer, new Uint32Array(blur.buffer), new Uint8Array([0, ...blur]).subarray(1)]) {
    assert.deepEqual(spirel.optimize(view), expected);
  }
  spirel.optimize(lighting);
  assert.deepEqual(first, expected);
  assert.throws(() => spirel.optimize("shader.spv"), TypeError);
});

test("the other calls agree with the command", () => {
  assert.deepEqual(blur, command(blurText, "as", "-o", "-"));
  assert.equal(spirel.disassemble(blur, { friendlyNames: false }), printed(blur, "dis", "--raw-id"));
  const frozen = command(blur, "opt", "--specialize=0:4 1:true", "-O", "-o", "-");
  for (const taps of [4, 4n, "4"]) assert.deepEqual(spirel.specialize(blur, { 0: taps, 1: true }), frozen);
  assert.deepEqual(spirel.link([blur]), command(blur, "link", "-o", "-"));
  assert.deepEqual(spirel.reflect(lighting), JSON.parse(printed(lighting, "reflect", "--json")));
  assert.deepEqual(spirel.run(lighting, { seed: 3 }), JSON.parse(printed(lighting, "run", "--json", "--seed=3")));
  assert.equal(spirel.draw(lighting, 8, 4).length, 8 * 4 * 4);
});

test("equiv gives a job that shows the difference", () => {
  assert.equal(spirel.equiv(blur, spirel.optimize(blur)).verdict, "same");
  const wrong = spirel.assemble(blurText.replace("OpFAdd", "OpFSub"));
  const { verdict, job } = spirel.equiv(blur, wrong);
  assert.equal(verdict, "different");
  assert.notDeepEqual(spirel.run(blur, { job }).outputs, spirel.run(wrong, { job }).outputs);
});

test("errors carry their causes", () => {
  spirel.validate(blur, { targetEnv: "vulkan1.3" });
  assert.throws(
    () => spirel.validate(spirel.assemble(blurText.replace("OpFAdd", "OpIAdd"))),
    (error) => error instanceof spirel.SpirelError && error.diagnostics[0].instruction.text.includes("OpIAdd"),
  );
  assert.throws(() => spirel.assemble("\n  OpCapabilty Shader"), { kind: "assembly", line: 2, column: 3 });
  assert.throws(() => spirel.optimize(blur, { flags: ["--fast"] }), { kind: "usage", message: /--fast/ });
  assert.throws(() => spirel.optimize(new Uint8Array(3)), { kind: "validation" });
});

// The playground's page. A module's text only ever goes into `value` and `textContent`.

import { PICTURE_SIZE, type Pictures, type Reply, type Result, type Stage, type Task } from "./messages.js";

const TYPING_PAUSE_MS = 250;
const MAGIC = 0x07230203;

function element<T extends HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

/** A file that the build has put into the page. */
function embedded(id: string): Uint8Array<ArrayBuffer> {
  return Uint8Array.from(atob(element(id).textContent ?? ""), (character) => character.charCodeAt(0));
}

const [source, numbers] = [element<HTMLTextAreaElement>("source"), element("numbers")];
const [flags, extra] = [element<HTMLFormElement>("flags"), element<HTMLInputElement>("extra")];
const [env, download] = [element<HTMLSelectElement>("env"), element<HTMLAnchorElement>("download")];
const [wasm, workerUrl] = [embedded("wasm"), URL.createObjectURL(new Blob([embedded("worker")]))];

let worker: Worker | undefined;
let isBusy = false;
/** A dropped binary stands in for its listing until that is edited. */
let dropped: Uint8Array | undefined;
let faultyLines = new Set<number | null>();

function showLineNumbers(): void {
  const lines = source.value.split("\n").map((_, index) => `${faultyLines.has(index + 1) ? "● " : ""}${index + 1}`);
  numbers.textContent = lines.join("\n");
  numbers.scrollTop = source.scrollTop;
}

function selectLine(line: number): void {
  const lines = source.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  source.focus();
  source.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  source.scrollTop = (line - 4) * Number.parseFloat(getComputedStyle(source).lineHeight);
}

function size(stage?: Stage): string {
  return stage ? `${stage.bytes.length.toLocaleString("en")} bytes, ${stage.instructions} instructions` : "";
}

function showResult({ before, after, milliseconds = 0, problems }: Result): void {
  if (dropped) source.value = before?.listing ?? "";
  element("listing").textContent = after?.listing ?? "";
  element("size-before").textContent = size(before);
  const share = before && after && Math.round((100 * after.bytes.length) / before.bytes.length);
  element("size-after").textContent = after ? `${size(after)}: ${share}%, in ${milliseconds.toFixed(1)} ms` : "";
  URL.revokeObjectURL(download.href);
  download.hidden = !after;
  if (after) download.href = URL.createObjectURL(new Blob([after.bytes]));

  const items = problems.map(({ line, message }) => {
    const item = document.createElement("li");
    if (line !== null) {
      item.append(
        Object.assign(document.createElement("button"), {
          textContent: `Line ${line}`,
          onclick: () => selectLine(line),
        }),
      );
    }
    item.append(message);
    return item;
  });
  element("problems").replaceChildren(...items);
  faultyLines = new Set(problems.map((problem) => problem.line));
  showLineNumbers();
  showPictures(after ? "Drawing…" : "");
}

function showPictures(pictures: Pictures): void {
  const hasPixels = typeof pictures !== "string";
  element("picture-note").textContent = hasPixels ? "Drawn by the interpreter, on made-up inputs." : pictures;
  for (const [index, canvas] of [...document.querySelectorAll("canvas")].entries()) {
    const pixels = hasPixels ? pictures[index] : undefined;
    canvas.width = canvas.height = PICTURE_SIZE;
    canvas.closest("figure")?.toggleAttribute("hidden", !pixels);
    if (pixels) canvas.getContext("2d")?.putImageData(new ImageData(pixels, PICTURE_SIZE), 0, 0);
  }
}

function setBusy(busy: boolean): void {
  isBusy = busy;
  document.body.ariaBusy = `${busy}`;
}

function startWorker(): Worker {
  const fresh = new Worker(workerUrl);
  fresh.postMessage(wasm);
  fresh.onmessage = ({ data }: MessageEvent<Reply>) => {
    if (fresh !== worker) return;
    if ("result" in data) return showResult(data.result);
    showPictures(data.pictures);
    setBusy(false);
  };
  return fresh;
}

function cancel(): void {
  if (isBusy) {
    worker?.terminate();
    worker = undefined;
  }
  isBusy = false;
}

function update(): void {
  cancel();
  const chosen = [...flags.querySelectorAll<HTMLInputElement>("input:checked")].map((input) => input.value);
  const typed = [...extra.value.matchAll(/(?:"[^"]*"|\S)+/g)].map(([word]) => word.replaceAll('"', ""));
  const task: Task = {
    input: dropped ?? source.value,
    targetEnv: env.value || undefined,
    flags: [...typed, ...chosen].filter(Boolean),
  };
  worker ??= startWorker();
  worker.postMessage(task);
  setBusy(true);
}

let pause: ReturnType<typeof setTimeout> | undefined;
function updateSoon(): void {
  cancel();
  document.body.ariaBusy = "true";
  clearTimeout(pause);
  pause = setTimeout(update, TYPING_PAUSE_MS);
}

async function open(file: File | undefined): Promise<void> {
  if (!file) return;
  document.body.ariaBusy = "true";
  const buffer = await file.arrayBuffer();
  const hasMagic = (isLittleEndian: boolean) => new DataView(buffer).getUint32(0, isLittleEndian) === MAGIC;
  const isBinary = file.name.endsWith(".spv") || (buffer.byteLength >= 4 && [true, false].some(hasMagic));
  dropped = isBinary ? new Uint8Array(buffer) : undefined;
  source.value = isBinary ? "" : new TextDecoder().decode(buffer);
  update();
}

source.oninput = () => {
  dropped = undefined;
  showLineNumbers();
  updateSoon();
};
source.onscroll = () => {
  numbers.scrollTop = source.scrollTop;
};
flags.oninput = updateSoon;
flags.onsubmit = (event) => event.preventDefault();
const picker = element<HTMLInputElement>("file");
picker.onchange = () => open(picker.files?.[0]);
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  if (!event.dataTransfer?.files.length) return;
  event.preventDefault();
  open(event.dataTransfer.files[0]);
};

source.value = new TextDecoder().decode(embedded("example"));
showLineNumbers();
update();

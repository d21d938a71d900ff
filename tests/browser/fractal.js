// Uses the fractal's page as a visitor would, and posts what it has seen.
const [draw, cancel] = document.querySelectorAll("button"), canvas = document.querySelector("canvas");
const progress = document.querySelector("progress"), status = document.querySelector("output");

const until = (isSo) =>
  new Promise((resolve) => {
    new MutationObserver(() => isSo() && resolve()).observe(document.body, { subtree: true, attributes: true });
  });
const lastAlpha = () => canvas.getContext("2d").getImageData(0, canvas.height - 1, 1, 1).data[3];

await until(() => progress.value > 0);
cancel.click();
await until(() => status.value === "Cancelled");
const cancelled = { isPartial: progress.value < 1, lastAlpha: lastAlpha() };

draw.click();
await until(() => status.value.startsWith("Drawn"));
const usesEveryCore = status.value.endsWith(` ${navigator.hardwareConcurrency} threads`);
const drawn = { progress: progress.value, lastAlpha: lastAlpha(), usesEveryCore };
await fetch("/done", { method: "POST", body: JSON.stringify({ cancelled, drawn }) });

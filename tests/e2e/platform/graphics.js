// Drawing, fonts and motion.

import { add, digest, event, message, outcome, probe, served, until } from "./kit.js";

const context2d = () => new OffscreenCanvas(200, 60).getContext("2d");

// The pixel that a shader of one colour draws.
function shade(gl) {
  if (!gl) return "no context";
  const program = gl.createProgram();
  for (const [kind, source] of [
    [gl.VERTEX_SHADER, "void main() { gl_Position = vec4(0, 0, 0, 1); gl_PointSize = 9.0; }"],
    [gl.FRAGMENT_SHADER, "void main() { gl_FragColor = vec4(0, 1, 0, 1); }"]]) {
    const shader = gl.createShader(kind);
    gl.shaderSource(shader, source);
    gl.compileShader(shader);
    gl.attachShader(program, shader);
  }
  gl.linkProgram(program);
  gl.useProgram(program);
  gl.drawArrays(gl.POINTS, 0, 1);
  const pixel = new Uint8Array(4);
  gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, pixel);
  return [...pixel];
}

for (const kind of ["webgl", "webgl2"]) {
  probe(kind, () => shade(add("canvas", { width: 1, height: 1 }).getContext(kind)));
}
probe("webgl.inWorker", () => message(new Worker(
  served(`postMessage((${shade})(new OffscreenCanvas(1, 1).getContext("webgl2")))`))));
probe("webgl.extensions", () =>
  new OffscreenCanvas(1, 1).getContext("webgl2").getSupportedExtensions());
probe("webgpu", async () =>
  (await navigator.gpu.requestAdapter())?.info.architecture ?? "no adapter");

probe("canvas.shapes", () => {
  const context = context2d();
  context.filter = "blur(2px)";
  context.arc(30, 30, 20, 0, 5);
  context.fill();
  return digest(context.getImageData(0, 0, 200, 60).data);
});
probe("canvas.formats", () => Promise.all(["png", "jpeg", "webp"].map(async (format) => {
  const blob = await context2d().canvas.convertToBlob({ type: `image/${format}` });
  return [blob.type, (await createImageBitmap(blob)).width];
})));
probe("image.formats", () => Promise.all(["avif", "gif", "bmp", "x-icon", "jxl", "heic"].map(
  (format) => ImageDecoder.isTypeSupported(`image/${format}`))));

for (const family of ["serif", "sans-serif", "monospace", "cursive", "fantasy", "system-ui",
  "Arial", "Times New Roman", "Courier New", "Verdana"]) {
  probe(`font.${family}`, () => {
    const context = context2d();
    context.font = `20px ${family}`;
    return ["Quick fox", "図書館", "مرحبا", "नमस्ते", "😀"]
      .map((text) => context.measureText(text).width);
  });
}
probe("font.local", () => outcome(() => new FontFace("probe", "local('Liberation Sans')").load()));
probe("font.web", async () => (await new FontFace("probe",
  "url(/fonts/LiberationSans-Bold.ttf)").load()).status);
probe("layout.controls", () => ["input", "select", "button", "textarea", "progress"].map((tag) => {
  const control = add(tag);
  const size = [control.offsetWidth, control.offsetHeight];
  control.remove();
  return size;
}));

probe("motion.animation", async () => {
  const animation = add("div").animate({ opacity: [0, 1] }, 100);
  await animation.finished;
  return animation.currentTime;
});
probe("motion.transition", async () => {
  const box = add("div", { style: "transition: opacity 0.1s; opacity: 0" });
  box.getBoundingClientRect();
  box.style.opacity = 1;
  return (await event(box, "transitionend")).elapsedTime;
});
probe("motion.viewTransition", () => outcome(() => document.startViewTransition().ready));
probe("motion.smoothScroll", async () => {
  const box = add("div", { style: "height: 50px; overflow: auto",
    innerHTML: "<p style='height: 900px'>" });
  box.scrollTo({ top: 500, behavior: "smooth" });
  const atOnce = box.scrollTop === 500;
  await until(() => box.scrollTop === 500);
  box.remove();
  return atOnce ? "at once" : "gradual";
});
probe("observers", () => Promise.all([IntersectionObserver, ResizeObserver].map((Observer) =>
  new Promise((resolve) => new Observer((seen) => resolve(seen.length)).observe(document.body)))));

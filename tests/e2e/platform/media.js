// Sound and video.

import { add, event, gesture, outcome, probe, until } from "./kit.js";

const TYPES = ["video/mp4; codecs=avc1.42E01E", "video/mp4; codecs=hvc1.1.6.L93.B0",
  "video/mp4; codecs=av01.0.04M.08", "video/webm; codecs=vp8", "video/webm; codecs=vp9",
  "audio/mp4; codecs=mp4a.40.2", "audio/mpeg", "audio/webm; codecs=opus",
  "audio/flac", "audio/wav"];

// Plays it to the end.
async function play(element) {
  const failed = event(element, "error").then(() => Promise.reject(element.error));
  await Promise.race([Promise.all([element.play(), event(element, "ended")]), failed]);
  element.remove();
  return [element.currentTime, element.videoWidth ?? 0, element.muted];
}

probe("media.types", () => TYPES.map((type) => [new Audio().canPlayType(type),
  MediaSource.isTypeSupported(type), MediaRecorder.isTypeSupported(type)]));
for (const file of ["tone.wav", "tone.mp3", "tone.ogg", "clip.webm", "clip.mp4"]) {
  probe(`media.${file}`, async () => {
    await gesture();
    return play(add(file.startsWith("tone") ? "audio" : "video", { src: `/${file}` }));
  });
}
probe("media.source", async () => {
  const source = new MediaSource();
  const video = add("video", { src: URL.createObjectURL(source) });
  await event(source, "sourceopen");
  const buffer = source.addSourceBuffer('video/webm; codecs="vp8, opus"');
  buffer.appendBuffer(await (await fetch("/clip.webm")).arrayBuffer());
  await event(buffer, "updateend");
  source.endOfStream();
  return play(video);
});
probe("media.audioContext", async () => {
  const context = new AudioContext();
  const tone = new OscillatorNode(context);
  tone.connect(context.destination);
  tone.start();
  tone.stop(0.1);
  await event(tone, "ended");
  return [context.state, await outcome(() => context.close())];
});
probe("media.decodeAudio", async () => (await new OfflineAudioContext(1, 1, 44100)
  .decodeAudioData(await (await fetch("/tone.mp3")).arrayBuffer())).length);
for (const codec of ["vp8", "vp09.00.10.08", "av01.0.04M.08", "avc1.42001E"]) {
  probe(`media.codec.${codec}`, async () => [
    (await VideoEncoder.isConfigSupported({ codec, width: 64, height: 64 })).supported,
    (await VideoDecoder.isConfigSupported({ codec })).supported]);
}
probe("media.recorder", async () => {
  const canvas = add("canvas");
  const recorder = new MediaRecorder(canvas.captureStream());
  let size = 0;
  recorder.ondataavailable = ({ data }) => (size += data.size);
  recorder.start(50);
  await until(() => canvas.getContext("2d").fillRect(0, 0, 9, 9) ?? size > 100);
  recorder.stop();
  canvas.remove();
  return true;
});
probe("media.keys", () => Promise.all(["org.w3.clearkey", "com.widevine.alpha"].map((system) =>
  outcome(() => navigator.requestMediaKeySystemAccess(system,
    [{ videoCapabilities: [{ contentType: TYPES[3] }] }])))));
probe("media.devices", async () => (await navigator.mediaDevices.enumerateDevices()).length);
probe("media.camera", () => outcome(() => navigator.mediaDevices.getUserMedia({ video: true })));
probe("media.voices", () => speechSynthesis.getVoices().length);
probe("media.casting", () => outcome(() => new PresentationRequest("/").getAvailability()));

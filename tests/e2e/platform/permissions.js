// What a bare browser asks a person about.

import { gesture, outcome, probe } from "./kit.js";

for (const name of ["geolocation", "notifications", "camera", "microphone", "clipboard-read",
  "clipboard-write", "midi", "background-sync", "persistent-storage", "screen-wake-lock",
  "storage-access", "local-fonts", "window-management", "idle-detection", "accelerometer",
  "payment-handler", "display-capture"]) {
  probe(`permission.${name}`, async () => (await navigator.permissions.query({ name })).state);
}
probe("devices.known", async () => [await navigator.usb.getDevices(),
  await navigator.hid.getDevices(), await navigator.serial.getPorts()]);

for (const [name, ask] of Object.entries({
  notifications: () => Notification.requestPermission(),
  geolocation: () => outcome(() =>
    new Promise((...ends) => navigator.geolocation.getCurrentPosition(...ends))),
  clipboard: () => outcome(() => navigator.clipboard.readText()),
  fonts: async () => (await window.queryLocalFonts()).length,
  screens: () => outcome(() => window.getScreenDetails()),
})) {
  probe(`ask.${name}`, async () => {
    await gesture();
    return ask();
  });
}

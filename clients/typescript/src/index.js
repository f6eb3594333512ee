export { Mayfly } from "./client.js";
export { ActionError, ApiError, ConnectionError, MayflyError } from "./errors.js";
export { Session } from "./session.js";

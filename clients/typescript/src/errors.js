export class MayflyError extends Error {
  /**
   * @param {number} status
   * @param {string} code
   * @param {string} message
   * @param {unknown} [cause]
   */
  constructor(status, code, message, cause) {
    super(message, cause ? { cause } : {});
    this.name = new.target.name;
    this.status = status;
    this.code = code;
  }
}

export class ApiError extends MayflyError {}

export class ConnectionError extends MayflyError {}

export class ActionError extends MayflyError {
  /**
   * @param {import("../index.js").Failure} failure
   * @param {number} index
   * @param {import("../index.js").BatchReply} reply
   */
  constructor(failure, index, reply) {
    super(200, failure.code, failure.message);
    this.index = index;
    this.reply = reply;
  }
}

export type { Fingerprints, Site } from "./connection.js";
export { BlindfairError, type Reason } from "./errors.js";
export type { Wording } from "./languages.js";
export type { Outcome } from "./outcome.js";
export type { SpotCheck, SpotFinding } from "./spot-check.js";
export type { Answers, Attribute, Fact, Notice, Purpose, Question, Terms } from "./terms.js";
export { type Options, type Party, type Status, User } from "./user.js";

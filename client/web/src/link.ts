// A link's fragment is base64url of: the cohort's digest ‖ handle ‖ token ‖ 1.
// That of a hand-off link is of: the cohort's digest ‖ handle ‖ MAC ‖ expiry ‖ 2.
import { randomBytes } from "@noble/hashes/utils.js";
import { concat, fromBase64, toBase64 } from "./bytes.js";
import { BlindfairError } from "./errors.js";
import { splitUrl } from "./mailed-url.js";

export const DIGEST_BYTES = 21;
const KEY_BYTES = 16; // of a handle, a token and a MAC
const SECRET_AT = DIGEST_BYTES + KEY_BYTES;
const LINK = { characters: 72, version: 1 };
const HAND_OFF = { characters: 80, version: 2 };

export interface Link {
  page: string;
  digest: Uint8Array;
  handle: Uint8Array;
  /** For a hand-off link it is drawn here, and the first answer makes it valid. */
  token: Uint8Array;
  handOff?: { mac: Uint8Array; expires: number };
}

export function parseLink(text: string): Link {
  const { page, fragment } = splitUrl(text);
  const kind = [LINK, HAND_OFF].find(({ characters }) => characters === fragment.length);
  const content = kind && fromBase64(fragment.replaceAll("-", "+").replaceAll("_", "/"));
  if (!/^https?:\/\/./i.test(page) || !content || content[content.length - 1] !== kind.version) {
    throw new BlindfairError("broken-link", "This link is cut off or altered. Copy all of it.");
  }
  const digest = content.slice(0, DIGEST_BYTES);
  const handle = content.slice(DIGEST_BYTES, SECRET_AT);
  const secret = content.slice(SECRET_AT, SECRET_AT + KEY_BYTES);
  if (kind === LINK) return { page, digest, handle, token: secret };
  const expires = content.slice(SECRET_AT + KEY_BYTES, -1).reduce((sum, byte) => sum * 256 + byte);
  return { page, digest, handle, token: randomBytes(KEY_BYTES), handOff: { mac: secret, expires } };
}

/** The ordinary link with this token. */
export function writeLink({ page, digest, handle, token }: Link): string {
  const content = toBase64(concat(digest, handle, token, Uint8Array.of(LINK.version)));
  return `${page}#${content.replaceAll("+", "-").replaceAll("/", "_")}`;
}

// A link's fragment is base64url of: the cohort's digest ‖ handle ‖ token ‖ version.
import { fromBase64 } from "./bytes.js";
import { BlindfairError } from "./errors.js";
import { splitUrl } from "./mailed-url.js";

export const DIGEST_BYTES = 21;
const HANDLE_BYTES = 16;
const VERSION = 1;
const FRAGMENT = /^[\w-]{72}$/;

export interface Link {
  page: string;
  digest: Uint8Array;
  handle: Uint8Array;
  token: Uint8Array;
}

export function parseLink(text: string): Link {
  const { page, fragment } = splitUrl(text);
  if (/^https?:\/\/./i.test(page) && FRAGMENT.test(fragment)) {
    const content = fromBase64(fragment.replaceAll("-", "+").replaceAll("_", "/"));
    if (content[content.length - 1] === VERSION) {
      return {
        page,
        digest: content.slice(0, DIGEST_BYTES),
        handle: content.slice(DIGEST_BYTES, DIGEST_BYTES + HANDLE_BYTES),
        token: content.slice(DIGEST_BYTES + HANDLE_BYTES, -1),
      };
    }
  }
  throw new BlindfairError("broken-link", "This link is cut off or altered. Copy all of it.");
}

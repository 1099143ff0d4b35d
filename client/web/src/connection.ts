// The regulator's public API, in the sealed envelopes of blindfair/crypto/envelope.py.
import { sha256 } from "@noble/hashes/sha2.js";
import { randomBytes } from "@noble/hashes/utils.js";
import { buffer, concat, toHex, toText, utf8 } from "./bytes.js";
import { type Cohort, readBriefing } from "./cohort.js";
import { BlindfairError, checking, type Reason, trust } from "./errors.js";
import { aesGcm, KEY_BYTES, NONCE_BYTES, seal } from "./hpke.js";
import { checkDocument, type SignedDocument } from "./signing.js";

const TRIES = 4; // one each for a new key and an earlier change, and one to spare
const PATIENCE_MS = 30_000;
const CHALLENGE_PATIENCE_MS = 120_000; // the regulator may have to ask the modeler
const OK = 200;
const NEW_KEY = 409; // the regulator has restarted since its briefing

const STATUS_REASONS: Record<number, Reason> = {
  404: "wrong-link",
  413: "input",
  429: "busy",
  503: "busy",
};
const FAULT_REASONS: Record<string, Reason> = {
  InputError: "input",
  VerificationError: "input",
  RefusedError: "refused",
};

interface Acknowledgement<Response> extends SignedDocument {
  request: string;
  response: Response;
  fault: { kind: string; message: string } | null;
  changed: number | null;
}

interface Fetched {
  status: number;
  content: Uint8Array;
}

/** What a call needs: whose signature to expect, and the key to seal it to. */
export type Keys = Pick<Cohort, "regulator" | "callKey">;

export class Caller<Known extends Keys> {
  constructor(
    private readonly api: URL,
    private readonly fetchKeys: () => Promise<Known>,
    public keys: Known,
  ) {}

  /** `request` and the response are messages of public.proto, in protobuf's JSON form. */
  async call<Response>(method: string, request: object): Promise<Response> {
    let seen = 0;
    for (let tried = 0; tried < TRIES; tried++) {
      const reply = await this.send<Response>(method, request, seen);
      if (reply === null) {
        this.keys = await this.fetchKeys();
      } else if (reply.fault) {
        throw new BlindfairError(FAULT_REASONS[reply.fault.kind] ?? "busy", reply.fault.message);
      } else if (reply.changed !== null) {
        seen = reply.changed;
      } else {
        return reply.response;
      }
    }
    throw new BlindfairError("busy", "The call did not get through. Try again.");
  }

  private async send<Response>(
    method: string,
    request: object,
    seen: number,
  ): Promise<Acknowledgement<Response> | null> {
    const replyKey = randomBytes(KEY_BYTES);
    const seenBytes = new Uint8Array(8);
    new DataView(seenBytes.buffer).setBigUint64(0, BigInt(seen));
    const { encapsulated, ciphertext } = await seal(
      randomBytes(32),
      this.keys.callKey,
      utf8(`blindfair call 1 ${method}`),
      concat(replyKey, seenBytes, utf8(JSON.stringify(request))),
    );
    const sealed = concat(encapsulated, ciphertext);
    const asksModeler = method === "Challenge" || method === "HowCounted";
    const patience = asksModeler ? CHALLENGE_PATIENCE_MS : PATIENCE_MS;
    const fetched = await fetchBytes(new URL(method, this.api), sealed, patience);
    if (fetched.status === NEW_KEY) return null;
    const content = contentOf(fetched);
    return checking(async () => {
      const [nonce, body] = [content.subarray(0, NONCE_BYTES), content.subarray(NONCE_BYTES)];
      const reply: Acknowledgement<Response> = JSON.parse(
        toText(await aesGcm("decrypt", replyKey, nonce, body)),
      );
      await checkDocument(reply, "acknowledgement", this.keys.regulator);
      trust(reply.request === toHex(sha256(sealed)), "The reply is for another call.");
      return reply;
    });
  }
}

export class Connection extends Caller<Cohort> {
  static async open(regulator: string, digest: Uint8Array): Promise<Connection> {
    const api = new URL("api/", regulator);
    const fetchKeys = () => fetchCohort(api, digest);
    return new Connection(api, fetchKeys, await fetchKeys());
  }

  get cohort(): Cohort {
    return this.keys;
  }
}

export interface Fingerprints {
  regulator?: string;
  modeler?: string;
}

/** site.json, which lies beside the page. */
export interface Site {
  /** The URL of the regulator's web port. */
  regulator: string;
  /** The only parties whose cohorts this host serves. */
  pin?: Fingerprints | null;
  /** The host's own phrases, for one language or for several. */
  wording?: Record<string, string> | Record<string, string>[];
}

export async function fetchSite(page: string): Promise<Site> {
  const content = contentOf(await fetchBytes(new URL("site.json", page)));
  return checking(async () => {
    const site: Omit<Site, "regulator"> & { regulator: string | null } = JSON.parse(
      toText(content),
    );
    return { ...site, regulator: new URL(site.regulator ?? ".", page).href };
  });
}

/** The page's phrases in one of the languages that come with it. */
export async function fetchWording(page: string, tag: string): Promise<Record<string, string>> {
  return JSON.parse(toText(contentOf(await fetchBytes(new URL(`wording.${tag}.json`, page)))));
}

async function fetchCohort(api: URL, digest: Uint8Array): Promise<Cohort> {
  const fetched = await fetchBytes(new URL(`cohorts/${toHex(digest)}`, api));
  return readBriefing(toText(contentOf(fetched)), digest);
}

export async function fetchBytes(
  url: URL,
  body?: Uint8Array,
  patience = PATIENCE_MS,
): Promise<Fetched> {
  const giveUp = new AbortController();
  const timer = setTimeout(() => giveUp.abort(), patience);
  try {
    // With no header of its own, a request to another origin needs no preflight.
    const response = await fetch(url, {
      ...(body && { method: "POST", body: buffer(body) }),
      cache: "no-store",
      credentials: "omit",
      redirect: "error",
      referrerPolicy: "no-referrer",
      signal: giveUp.signal,
    });
    return { status: response.status, content: new Uint8Array(await response.arrayBuffer()) };
  } catch {
    throw new BlindfairError("offline", `${url.host} does not answer. Try again.`);
  } finally {
    clearTimeout(timer);
  }
}

/** An HTTP error is not signed, so its text is never shown. */
export function contentOf({ status, content }: Fetched): Uint8Array {
  if (status === OK) return content;
  throw new BlindfairError(STATUS_REASONS[status] ?? "offline", `The server answered ${status}.`);
}

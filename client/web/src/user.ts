// The client of a person who was invited. Only this code ever sees an answer.
import { toBase64, toHex } from "./bytes.js";
import { Connection, type Fingerprints, fetchSite, type Site } from "./connection.js";
import { BlindfairError, trust } from "./errors.js";
import { languagesOf, type Wording, wordingIn } from "./languages.js";
import { type Link, parseLink, writeLink } from "./link.js";
import { type Outcome, readOutcome } from "./outcome.js";
import { split } from "./shares.js";
import { readSpotCheck, type SpotCheck } from "./spot-check.js";
import {
  type Answers,
  answerBits,
  hasExactVerdicts,
  type Notice,
  type Purpose,
  purposeMask,
  purposesIn,
  type Terms,
} from "./terms.js";

export interface Options {
  /** In place of site.json beside the link's page. */
  site?: Site;
  /** The parties' fingerprints, if you know them from elsewhere. */
  pin?: Fingerprints;
}

export interface Party {
  readonly name: string;
  readonly fingerprint: string;
}

export interface Status {
  /**
   * "unreadable": the modeler's share did not open, and the person should answer again.
   * The last two are of a hand-off link, which can make only a first answer, within an hour.
   */
  state:
    | "invited"
    | "submitted"
    | "withdrawn"
    | "expired"
    | "unreadable"
    | "ticket-used"
    | "ticket-expired";
  at: Date | null;
  purposes: Purpose[];
  /** The modeler has yet to confirm the last change. */
  pending: boolean;
  /** The last change was made with another link, so perhaps by someone else. */
  byAnotherLink?: boolean;
  /** This link came with a first answer by hand-off, so whoever sent that has it too. */
  linkFromHandOff?: boolean;
}

/** Protobuf's JSON leaves out fields that are zero. */
interface StatusResponse {
  state: Status["state"];
  at?: string;
  purposes?: number;
  pending?: boolean;
  byAnotherLink?: boolean;
  linkFromHandOff?: boolean;
}

export class User {
  // Private to the language, so that logging a User shows no token.
  readonly #link: Link;
  readonly #connection: Connection;

  private constructor(link: Link, connection: Connection) {
    this.#link = link;
    this.#connection = connection;
  }

  /** Fetches the cohort, and checks it against the link. */
  static async open(link: string, options: Options = {}): Promise<User> {
    const parsed = parseLink(link);
    const site = options.site ?? (await fetchSite(parsed.page));
    const url = site.regulator.replace(/\/?$/, "/");
    const connection = await Connection.open(url, parsed.digest);
    // The modeler writes a hand-off link's address, so the person's own link does not copy it.
    const page = connection.cohort.terms.page_host?.url ?? url;
    const user = new User({ ...parsed, page }, connection);
    for (const party of ["regulator", "modeler"] as const) {
      for (const pinned of [site.pin?.[party], options.pin?.[party]]) {
        trust(
          !pinned || pinned.toLowerCase() === user[party].fingerprint,
          `This is not the pinned ${party}.`,
        );
      }
    }
    return user;
  }

  get terms(): Terms {
    return this.#connection.cohort.terms;
  }

  /** In English, with the parties' names filled in. Show all of it before `submit`. */
  get notice(): Notice {
    const { facts, technical } = this.wordingIn("en").explanation;
    const named = (text: string) =>
      text.replace(/\{(regulator|modeler)\}/g, (_, party: keyof Fingerprints) => this[party].name);
    return {
      text: this.terms.notice,
      facts: facts.map((fact) => ({ ...fact, text: named(fact.text) })),
      technical: technical.map(named),
    };
  }

  /** The notice and the questions, each in this language if the signed terms have it so. */
  wordingIn(language: string): Wording {
    const { notice } = this.#connection.cohort;
    if (notice) return wordingIn(this.terms, notice, language);
    throw new BlindfairError("untrusted", "The regulator sent only part of the notice.");
  }

  /** Those in which the regulator wrote. */
  get languages(): string[] {
    return languagesOf(this.terms);
  }

  /** For a person who was handed off: their link to keep. It works once they have answered. */
  get ownLink(): string | null {
    return this.#link.handOff ? writeLink(this.#link) : null;
  }

  /** For a person who was handed off: where they go afterwards. Add nothing to it. */
  get returnUrl(): string | null {
    const url = this.terms.hand_off?.return_url ?? "";
    return this.#link.handOff && /^https?:\/\//.test(url) ? url : null;
  }

  get regulator(): Party {
    return this.#connection.cohort.regulator;
  }

  get modeler(): Party {
    return this.#connection.cohort.modeler;
  }

  /** How the daemons know this person. Without the link's token, it gives no power. */
  get identity(): { cohort: Uint8Array; handle: Uint8Array } {
    return { cohort: this.#connection.cohort.id, handle: this.#link.handle };
  }

  /** Whether results for this purpose may have no noise or too little, and so reveal an answer. */
  isExact(purpose: Purpose): boolean {
    if (this.terms.explanation?.facts.some((fact) => fact.warning)) return true;
    return purpose === "certification" ? hasExactVerdicts(this.terms) : this.terms.privacy.exact;
  }

  async status(): Promise<Status> {
    try {
      const found = await this.#connection.call<StatusResponse>("GetStatus", this.#credentials);
      return {
        state: found.state,
        at: found.at ? new Date(found.at) : null,
        purposes: purposesIn(found.purposes ?? 0),
        pending: found.pending ?? false,
        byAnotherLink: found.byAnotherLink ?? false,
        linkFromHandOff: found.linkFromHandOff ?? false,
      };
    } catch (error) {
      const badToken = error instanceof BlindfairError && error.reason === "refused";
      throw badToken ? new BlindfairError("wrong-link", error.message) : error;
    }
  }

  /** Answers, or replaces an earlier answer. After an error it is safe to call again. */
  async submit(answers: Answers, agreed: readonly Purpose[]): Promise<void> {
    const { id, terms, shareKey, noticeVersion } = this.#connection.cohort;
    const purposes = purposeMask(terms, agreed);
    const { regulatorShare, sealedShare } = await split({
      cohort: id,
      handle: this.#link.handle,
      shareKey,
      answerBits: answerBits(terms, answers),
      purposes,
    });
    const { cohort, ticket } = this.#credentials;
    const shares = { regulatorShare: toBase64(regulatorShare), sealedShare: toBase64(sealedShare) };
    const submissions = [{ ticket, purposes, ...shares }];
    await this.#connection.call("Submit", { cohort, noticeVersion, submissions });
  }

  /** Has both shares erased. */
  async withdraw(): Promise<void> {
    await this.#connection.call("Withdraw", this.#credentials);
  }

  /** Has the regulator check a receipt, given as the text of its file. */
  async challenge(receipt: string): Promise<Outcome> {
    const request = { dispute: { receiptJson: receipt } };
    const reply = await this.#connection.call<{ outcomeJson: string }>("Challenge", request);
    return readOutcome(reply.outcomeJson, this.#connection.cohort.regulator);
  }

  /** The regulator then learns the decision, and the modeler learns that this person asked. */
  async howCounted(): Promise<SpotCheck> {
    const { checkJson } = await this.#connection.call<{ checkJson: string }>(
      "HowCounted",
      this.#credentials,
    );
    return readSpotCheck(checkJson, this.#connection.cohort.regulator, toHex(this.#link.handle));
  }

  get #credentials() {
    const { handle, token, handOff } = this.#link;
    const ticket = {
      subject: toBase64(handle),
      token: toBase64(token),
      handOff: handOff && { expires: handOff.expires, mac: toBase64(handOff.mac) },
    };
    return { cohort: toBase64(this.#connection.cohort.id), ticket };
  }
}

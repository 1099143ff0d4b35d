// A receipt whose signature has been checked. The page shows no other.
//
// Anyone can make a key that is named after a bank. So the regulator, whose site this is, says which
// of its modelers certified the receipt's key. It sees that key alone until the person asks for a check.
import { fromBase64, toHex, toText, utf8 } from "../../src/bytes.js";
import { Certificate } from "../../src/certificates.js";
import { Caller, contentOf, fetchBytes, type Keys } from "../../src/connection.js";
import { checking } from "../../src/errors.js";
import { type Outcome, readOutcome } from "../../src/outcome.js";
import {
  canonical,
  checkDocument,
  checkSignature,
  type SignedDocument,
  signedBytes,
} from "../../src/signing.js";
import { Unusable } from "./reading.js";

const FORMATS = ["blindfair.receipt", "blindfair.outside-receipt"];
const MAX_RECEIPT_BYTES = 3 << 20; // a call holds 4 MiB, with the receipt's quotes escaped
const MAX_SIGNER_BYTES = 2_000;
const NOT_FOUND = 404;

interface Introduction extends SignedDocument {
  regulator_root: string;
  modeler_root: string;
  call_key: string;
}

interface Parties extends Keys {
  modeler: Certificate;
}

/** A modeler can sign anything, so no field's type is sure. */
export type Fields = Record<string, unknown>;

export class Receipt {
  private constructor(
    readonly fields: Fields,
    private readonly caller: Caller<Parties>,
  ) {}

  static async open(json: string, regulatorUrl: string): Promise<Receipt> {
    const { document, signer } = parse(json);
    const api = new URL("api/", regulatorUrl);
    const introduce = () => fetchParties(api, signer);
    const parties = await introduce();
    try {
      await checkSignature(statement(document), document.signature, parties.modeler, "modeler");
    } catch {
      throw new Unusable("altered");
    }
    return new Receipt(document, new Caller(api, introduce, parties));
  }

  get names(): { regulator: string; modeler: string } {
    const { regulator, modeler } = this.caller.keys;
    return { regulator: regulator.name, modeler: modeler.name };
  }

  get modelerFingerprint(): string {
    return this.caller.keys.modeler.fingerprint;
  }

  /** Written anew from what is shown, so that the regulator cannot read the file in another way. */
  get json(): string {
    return JSON.stringify(this.fields);
  }

  async check(): Promise<Outcome> {
    const request = { dispute: { receiptJson: this.json } };
    const reply = await this.caller.call<{ outcomeJson: string }>("Challenge", request);
    return readOutcome(reply.outcomeJson, this.caller.keys.regulator);
  }
}

function parse(json: string): { document: Fields & SignedDocument; signer: Uint8Array } {
  if (utf8(JSON.stringify(json)).length > MAX_RECEIPT_BYTES) throw new Unusable("tooLarge");
  try {
    const document = JSON.parse(json);
    const signer = fromBase64(document.signature.signer);
    if (FORMATS.includes(document.format) && signer.length <= MAX_SIGNER_BYTES) {
      return { document, signer };
    }
  } catch {}
  throw new Unusable("notOne");
}

async function fetchParties(api: URL, signer: Uint8Array): Promise<Parties> {
  const fetched = await fetchBytes(new URL(`signers/${toHex(signer)}`, api));
  if (fetched.status === NOT_FOUND) throw new Unusable("stranger");
  const content = contentOf(fetched);
  return checking(async () => {
    const introduction: Introduction = JSON.parse(toText(content));
    const regulator = new Certificate(fromBase64(introduction.regulator_root));
    await checkDocument(introduction, "introduction", regulator);
    const modeler = new Certificate(fromBase64(introduction.modeler_root));
    return { regulator, modeler, callKey: fromBase64(introduction.call_key) };
  });
}

/** What the signature covers: all but itself and the proof. */
function statement({ signature: _, ...fields }: Fields): Uint8Array {
  const signed = fields.format === "blindfair.receipt" ? { ...fields, proof: null } : fields;
  const text = canonical(signed);
  const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return signedBytes(fields.version === 1 ? text.replace(/[^ -~]/g, escaped) : text);
}

import assert from "node:assert/strict";
import { test } from "node:test";
import vector from "../../../tests/vectors/briefing.json" with { type: "json" };
import verdicts from "../../../tests/vectors/exact_verdicts.json" with { type: "json" };
import { readBriefing } from "../src/cohort.js";
import { parseLink } from "../src/link.js";
import { readOutcome } from "../src/outcome.js";
import { answerBits, hasExactVerdicts, purposeMask, type Terms } from "../src/terms.js";

const { digest } = parseLink(vector.link);

test("a cohort of the first release opens from its link", async () => {
  const cohort = await readBriefing(vector.briefing, digest);
  assert.deepEqual(
    [cohort.regulator.name, cohort.modeler.name, cohort.noticeVersion],
    [vector.regulator, vector.modeler, vector.notice_version],
  );
});

test("no changed character changes what a briefing says", async () => {
  const text = vector.briefing;
  const genuine = await readBriefing(text, digest);
  for (let place = 0; place < text.length; place += 37) {
    const altered =
      text.slice(0, place) + (text[place] === "7" ? "Q" : "7") + text.slice(place + 1);
    // A few bytes around the signer's certificate are not signed, and mean nothing.
    await readBriefing(altered, digest).then(
      (cohort) => assert.deepEqual(cohort, genuine),
      (error) => assert.equal(error.reason, "untrusted"),
    );
  }
});

test("no other signed document passes for an outcome", async () => {
  const { regulator } = await readBriefing(vector.briefing, digest);
  await assert.rejects(readOutcome(vector.briefing, regulator), { reason: "untrusted" });
});

test("every cut of a link is refused", () => {
  for (let length = 0; length < vector.link.length; length++) {
    assert.throws(() => parseLink(vector.link.slice(0, length)), { reason: "broken-link" });
  }
});

test("the page warns of exact verdicts whenever the daemons make them", () => {
  for (const { privacy, policy, exact } of verdicts) {
    assert.equal(
      hasExactVerdicts({ ...terms, privacy: { ...terms.privacy, ...privacy }, policy }),
      exact,
    );
  }
});

const terms = {
  attributes: [
    { name: "constructor", categories: ["a", "b"] },
    { name: "race", categories: ["a", "b", "c", "d"] },
  ],
  purposes: ["certification", "audit"],
} as Terms;

test("answers become bits, lowest first, and zero declines", () => {
  assert.deepEqual(answerBits(terms, { race: "d", constructor: "a" }), [1, 0, 0, 0, 1]);
  assert.deepEqual(answerBits(terms, { race: null }), [0, 0, 0, 0, 0]);
  assert.equal(purposeMask(terms, ["audit", "audit"]), 4);
});

test("what the cohort does not ask is refused, not taken for a blank", () => {
  assert.throws(() => answerBits(terms, { race: "A" }), { reason: "input" });
  assert.throws(() => answerBits(terms, { Race: "a" }), { reason: "input" });
  assert.throws(() => purposeMask(terms, ["training"]), { reason: "input" });
});

import assert from "node:assert/strict";
import { test } from "node:test";
import forms from "../../../tests/vectors/mailed_urls.json" with { type: "json" };
import { splitUrl } from "../src/mailed-url.js";

test("a link survives what mail filters do", () => {
  const parts = { page: "https://a.example/fair/", fragment: "Ab-_09B" };
  for (const form of forms) {
    const mailed = form.replace("{page}", parts.page).replace("{fragment}", parts.fragment);
    assert.deepEqual(splitUrl(mailed), parts, form);
  }
});

// Reading a URL whose fragment has been through mail filters, as blindfair/people/mailed_url.py does.
const OPENING_MARKS = /^[\s<(["']+/;
const ESCAPED_HASH = /%(?:25)*23/; // each further filter escapes the "%" again
const BASE64URL = /^[\w-]*/;

/** The page's URL without a query, and the base64url after the "#", which may be empty. */
export function splitUrl(text: string): { page: string; fragment: string } {
  const url = text.trim().replace(OPENING_MARKS, "");
  const [start = "", rest = ""] = (url.includes("#") ? url : url.replace(ESCAPED_HASH, "#")).split(
    "#",
  );
  return { page: start.split("?")[0] ?? "", fragment: BASE64URL.exec(rest)?.[0] ?? "" };
}

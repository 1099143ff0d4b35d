"""The registry's views as routes of a web application."""

from collections.abc import Awaitable, Callable
from functools import partial

from aiohttp import web

from blindfair.cells import printable
from blindfair.errors import InputError
from blindfair_services.site.registry.links import Links
from blindfair_services.site.registry.pages import POLICY, RegistryPages, Request, View

# Runs the work for a request on a thread, after whatever checks the site has.
Runner = Callable[[web.Request, Callable[[], web.Response]], Awaitable[web.Response]]


def routes(
    pages: RegistryPages, views: dict[str, View], run: Runner, prefix: str = "/"
) -> list[web.RouteDef]:
    async def handle(path: str, request: web.Request) -> web.Response:
        given = {**request.query, **request.match_info}
        asked = Request({name: printable(text) for name, text in given.items()}, links_from(path))
        return await run(request, partial(answer, path, asked))

    def answer(path: str, request: Request) -> web.Response:
        try:
            found = views[path](request)
        except InputError as error:
            if path.endswith(".json"):
                return web.json_response({"error": str(error)}, status=404)
            return html(pages.problem(request.links, "Not found", str(error)), status=404)
        if isinstance(found, str):
            return html(found)
        return _compressed(web.Response(text=found.to_json(), content_type="application/json"))

    return [
        web.get(f"{prefix}registry/", _drop_slash),
        web.get(f"{prefix}registry/{{name}}/", _drop_slash),
        *(web.get(prefix + path, partial(handle, path)) for path in views),
    ]


def links_from(path: str) -> Links:
    return Links("../" * path.count("/"))


def html(text: str, status: int = 200) -> web.Response:
    headers = {"Content-Security-Policy": POLICY}
    return web.Response(text=text, status=status, content_type="text/html", headers=headers)


def _compressed(response: web.Response) -> web.Response:
    response.enable_compression()
    return response


async def _drop_slash(request: web.Request) -> web.Response:
    url = request.rel_url
    query = f"?{url.raw_query_string}" if url.raw_query_string else ""
    raise web.HTTPPermanentRedirect(f"../{url.raw_parts[-2]}{query}")

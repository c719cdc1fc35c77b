"""Sites made with real frameworks, whose files come from npm: see RELAY_WEB_APPS in .ci/run."""

import json
import mimetypes
from pathlib import Path

API = {
    "openapi": "3.0.3",
    "info": {"title": "Harbour API", "version": "2.1", "description": "Berths, tides and pilot bookings."},
    "paths": {
        f"/{thing}/{{id}}": {
            "get": {
                "tags": [thing],
                "summary": f"Look up one of the {thing} by its number",
                "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}],
                "responses": {"200": {"description": f"The entry among the {thing}"}},
            }
        }
        for thing in ("berths", "tides", "pilots")
    },
}
TIDES = [{"port": "Aberdour", "high": "06:12"}, {"port": "Crail", "high": "06:40"}]
_HEAD = "<!doctype html><html lang=en><meta charset=utf-8><title>Harbour</title>"

FILES = {
    "/api.json": json.dumps(API),
    "/tides.json": json.dumps(TIDES),
    "/docsify/": f"""{_HEAD}<link rel=stylesheet href=/npm/docsify/lib/themes/vue.css><div id=app></div>
        <script>window.$docsify = {{loadSidebar: true, subMaxLevel: 2}}</script>
        <script src=/npm/docsify/lib/docsify.min.js></script>""",
    "/docsify/_sidebar.md": "- [Home](/)\n- [Mooring](mooring.md)\n- [Fees](fees.md)\n",
    "/docsify/README.md": "# Harbour handbook\n\nCall the office on channel twelve before you enter.\n",
    "/docsify/mooring.md": (
        "# Mooring\n\nVisitors moor at the eastern pontoon.\n\n## Lines\n\nDouble every line in a gale.\n\n"
        "```sh\nharbour book --berth 7\nharbour pay\n```\n"
    ),
    "/docsify/fees.md": "# Fees\n\nDues are paid by the night.\n",
    "/swagger/": f"""{_HEAD}<link rel=stylesheet href=/npm/swagger-ui-dist/swagger-ui.css>
        <div id=swagger-ui></div><script src=/npm/swagger-ui-dist/swagger-ui-bundle.js></script>
        <script>onload = () => SwaggerUIBundle({{url: '/api.json', dom_id: '#swagger-ui'}})</script>""",
    "/redoc/": f"""{_HEAD}<redoc spec-url=/api.json></redoc>
        <script src=/npm/redoc/bundles/redoc.standalone.js></script>""",
    "/react/": f"""{_HEAD}<noscript>You need to enable JavaScript to run this app.</noscript>
        <div id=root></div>
        <script src=/npm/react/umd/react.production.min.js></script>
        <script src=/npm/react-dom/umd/react-dom.production.min.js></script>
        <script>const h = React.createElement;
        function App() {{
          const [tides, set] = React.useState();
          React.useEffect(() => {{ fetch('/tides.json').then(r => r.json()).then(set) }}, []);
          if (!tides) return h('p', null, 'Loading...');
          return h('main', null, h('h1', null, 'Tides today'),
            tides.map(t => h('p', {{key: t.port}}, 'High water at ', t.port, ' is at ', t.high, '.')));
        }}
        ReactDOM.createRoot(document.getElementById('root')).render(h(App))</script>""",
    "/vue/": f"""{_HEAD}<div id=app></div><script src=/npm/vue/dist/vue.global.prod.js></script>
        <script>Vue.createApp({{
          data: () => ({{tides: []}}),
          async mounted() {{ this.tides = await (await fetch('/tides.json')).json() }},
          template: `<main><h1>Tides today</h1><p v-show="false">The harbour is closed.</p>
            <ul><li v-for="t in tides">High water at {{{{t.port}}}} is at {{{{t.high}}}}.</li></ul></main>`,
        }}).mount('#app')</script>""",
    "/components/": f"""{_HEAD}<tide-board></tide-board><script type=module>
        import '/npm/@shoelace-style/shoelace/cdn/components/details/details.js';
        import '/npm/@shoelace-style/shoelace/cdn/components/card/card.js';
        customElements.define('tide-board', class extends HTMLElement {{
          connectedCallback() {{
            this.attachShadow({{mode: 'closed'}}).innerHTML = `<h1>Notices to mariners</h1>
              <sl-card><p>The north light is out until Friday.</p><b slot=header>Lights</b></sl-card>
              <sl-details summary="When is the lock open?">Two hours either side of high water.</sl-details>`;
          }}
        }})</script>""",
}

SAYS = {
    "/docsify/": ["# Harbour handbook", "Call the office on channel twelve"],
    "/docsify/#/mooring": ["eastern pontoon", "```sh\nharbour book --berth 7\nharbour pay\n```"],
    "/swagger/": [
        "Berths, tides and pilot bookings.",
        "/pilots/{id}",
        "Look up one of the tides by its number",
    ],
    "/redoc/": [
        "Berths, tides and pilot bookings.",
        "Look up one of the pilots",
        "The entry among the berths",
    ],
    "/react/": ["# Tides today", "High water at Crail is at 06:40."],
    "/vue/": ["# Tides today", "- High water at Aberdour is at 06:12."],
    "/components/": ["The north light is out", "When is the lock open?", "Two hours either side"],
}
"""What a right reading of each page holds."""


def serve_apps(origin, prefix):
    """`prefix` is where npm installed the frameworks."""
    modules = Path(prefix, "node_modules")

    def from_npm(exchange):
        path = modules / exchange.seen.path.removeprefix("/npm/")
        if exchange.seen.path.startswith("/npm/") and path.is_file():
            exchange.send(path.read_bytes(), _type_of(path.name))
        else:
            exchange.send("Not found", status=404)

    origin.fallback = from_npm
    for path, text in FILES.items():
        origin.page(path, text, _type_of(path))


def _type_of(name):
    return f"{mimetypes.guess_type(name)[0] or 'text/html'}; charset=utf-8"

"""A browser tab that notes what the console must never do."""

from gateway import TIMEOUT

REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) =>
  reportViolation(`${event.effectiveDirective} forbids ${event.blockedURI}`));
"""


class Tab:
    """`faults` lists violations of the content security policy, page errors and requests to other origins."""

    def __init__(self, browser, origin, **options):
        self.origin, self.faults = origin, []
        context = browser.new_context(base_url=origin, **options)
        context.set_default_timeout(TIMEOUT * 1000)
        context.expose_function("reportViolation", lambda text: self.faults.append(f"violation: {text}"))
        context.add_init_script(REPORT_VIOLATIONS)
        context.on("weberror", lambda event: self.faults.append(f"error: {event.error.stack or event.error}"))
        context.on("request", self._check_origin)
        self.page = context.new_page()

    def _check_origin(self, request):
        if not request.url.startswith(f"{self.origin}/"):
            self.faults.append(f"foreign request: {request.url}")

    def close(self):
        # A violation is reported in a task of its own, which may still be queued.
        self.page.evaluate("new Promise((resolve) => setTimeout(resolve))")
        self.page.context.close()
        return self.faults

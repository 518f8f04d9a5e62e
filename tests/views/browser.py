"""A page in Chromium that notes what goes wrong on it."""


def watched_page(context, file):
    """Its `problems` lists errors, dialogs and requests for anything but the file."""
    page = context.new_page()
    page.problems = []
    page.on("console", lambda message: page.problems.append(message.text))
    page.on("pageerror", lambda error: page.problems.append(str(error)))
    page.on("dialog", lambda dialog: (page.problems.append("dialog"), dialog.dismiss()))
    page.on("request", lambda sent: sent.url == file.as_uri() or page.problems.append(sent.url))
    return page

"""What a reader does with a live figure."""

COIN = "models/bernoulli-beta/"


def opened(page, url):
    page.goto(url)
    page.locator(".controls").first.wait_for()
    return page.locator("figure[data-live]").first


def readings(figure):
    return figure.locator(".readings dd").all_inner_texts()


def typed(figure, **numbers):
    for name, number in numbers.items():
        box_of(figure, name).fill(str(number))
    return readings(figure)


def pasted(page, url, text, **numbers):
    figure = opened(page, url)
    typed(figure, **numbers)
    figure.get_by_label("paste").fill(text)
    return figure


def box_of(figure, name):
    return figure.get_by_label(f"{name}, as a number", exact=True)


def drag(figure, name, key="ArrowRight"):
    figure.get_by_role("slider", name=name, exact=True).press(key)

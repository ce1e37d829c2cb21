"""Made-up messages to a small shop, each with its true topic: python sample_inbox.py OUT.csv

A model wrote the sentences and sorted them into topics. As in a real inbox, they seldom name their
topic, and some use the words of another.
"""

import csv
import random
import sys
from collections import Counter
from pathlib import Path

SENTENCES = {
    "delivery": """
        It has been two weeks and there is still no sign of my {item}.
        The tracking page for my {item} has not changed since Monday.
        Your driver left the {item} at a house on the wrong street.
        I paid for next day, so where is my {item}?
        I stayed in all day for the {item} and nobody came.
        The courier says that he handed over the {item}, but I have nothing.
        Has my {item} even left your warehouse yet?
        A card came through the door, but the depot cannot find my {item}.
        My {item} is stuck at customs. How long will that take?
        The {item} was promised for Friday, and it is now Wednesday.
        Can the {item} go to my office, since nobody is at home?
        My account says that the {item} was dropped off. It was not.
        Why is my {item} in another city, going the wrong way?
        I need the {item} before a birthday on Sunday. Will it get here?
        The van drove straight past my house with the {item} again.
        Only one of the two boxes came. The {item} was in the other.
        The date for my {item} has been put back for the third time.
        You took my money a month ago and the {item} has never turned up.
        The post office sent my {item} back to you without trying me.
        I am still waiting for the {item} that I ordered in March.
    """,
    "payment": """
        You took the money for one {item} twice.
        The {item} was 30 on the site, but my statement says 45.
        My card is turned down whenever I try to buy the {item}.
        I sent the {item} back weeks ago and have not had my money.
        The discount code took nothing off the price of the {item}.
        The {item} arrived safely, but the invoice has the wrong total.
        What is this extra fee on top of the {item}?
        I cancelled the {item}, yet the amount still left my bank.
        Why was tax added two times to my {item}?
        The {item} works well, but I was billed for three of them.
        My gift voucher was not accepted for the {item}.
        Can I split the cost of the {item} over three months?
        I was promised the sale price on the {item} and did not get it.
        My bank shows that I paid for the {item}, but you say that I owe you.
        You gave back only half of what the {item} cost me.
    """,
    "a faulty product": """
        The {item} stopped working after two days.
        My {item} came on time, but it has a crack down one side.
        There is a smell of burning whenever I use the {item}.
        The {item} will not switch on at all.
        A piece snapped off the {item} the first time that I used it.
        My {item} will not hold a charge for more than a minute.
        The {item} makes a loud grinding noise and then cuts out.
        I paid a lot for this {item}, and it is already falling apart.
        None of the buttons on the {item} does anything.
        The {item} gets too hot to touch within seconds.
        The parcel was fine, but the {item} inside is dead.
        My new {item} trips the fuse each time I plug it in.
        The light on the {item} blinks and nothing else happens.
        Something is loose and rattling inside the {item}.
        The {item} keeps turning itself off.
    """,
    "signing in": """
        I want to order a {item}, but the site rejects my password.
        The reset link never arrives, so I cannot get in to see my {item}.
        I am locked out after three tries, with a {item} in my basket.
        The six-digit code goes to my old phone. I only want to buy a {item}.
        Your site says that it does not know my email, though I bought a {item} with it.
        I forgot which username I used when I ordered the {item}.
        Each time I open the page for my {item}, it asks again who I am.
        My login is broken, so I cannot review the {item}.
        Someone changed my password, and I cannot reach my {item} order.
        The app throws me out before I can look at the {item}.
    """,
}
TOPICS = list(SENTENCES)
WEIGHTS = (45, 15, 30, 10)
ITEMS = "kettle lamp radio toaster blender heater drill fan speaker printer razor mixer"
OPENINGS = ("", "", "", "Hello. ", "Hi there. ", "Me again. ", "Good morning. ")
CLOSINGS = ("", "", "", " Please help.", " Thanks.", " What now?", " This is not good enough.")


def labelled(count: int, seed: int = 0) -> list[tuple[str, str]]:
    """Each message with its topic. A longer inbox begins with the shorter one."""
    chance, topics = random.Random(seed), dict[str, str]()
    if count > 5_000:
        raise ValueError("There are sentences enough for 5,000 different messages at most.")
    while len(topics) < count:
        (topic,) = chance.choices(TOPICS, WEIGHTS)
        sentence = chance.choice(SENTENCES[topic].strip().splitlines()).strip()
        sentence = sentence.format(item=chance.choice(ITEMS.split()))
        topics[chance.choice(OPENINGS) + sentence + chance.choice(CLOSINGS)] = topic
    return list(topics.items())


def messages(count: int) -> list[str]:
    return [message for message, _ in labelled(count)]


def true_counts(count: int) -> dict[str, int]:
    found = Counter(topic for _, topic in labelled(count))
    return {topic: found[topic] for topic in TOPICS}


def write(path: str, count: int = 640) -> None:
    """The file has the messages, and not their topics."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("id", "message"), *enumerate(messages(count), 1)])
    print(f"Wrote {path}: {count:,} generated messages, from no real customers.")


if __name__ == "__main__":
    write(sys.argv[1])

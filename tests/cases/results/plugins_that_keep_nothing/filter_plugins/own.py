import functools
import ipaddress
import logging
import os
import re

from ansible.utils.display import Display
from jinja2 import pass_context

HERE = os.path.dirname(os.path.realpath(__file__))
WORD = re.compile(r"\w+")
log = logging.getLogger(__name__)


def logged(function):
    @functools.wraps(function)
    def call(*args):
        log.debug("called")
        Display().warning("called")
        return function(*args)

    return call


@logged
def words(text):
    return WORD.findall(re.sub(r"-+", " ", text))


@pass_context
def address(context, network):
    import csv

    return next(csv.reader([str(ipaddress.ip_network(network)[context["number"]])]))[0]


class FilterModule:
    def filters(self):
        return {"words": words, "address": address}

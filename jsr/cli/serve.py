"""Open a page in the browser, to upscale, compare, measure and save. It runs on this machine only."""

import argparse
import threading


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, metavar="N", help="0 takes any free one (default: 8714, if it is free)")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    parser.add_argument("--dji-sdk", metavar="FOLDER", help="your copy of DJI's Thermal SDK (default: JSR_DJI_SDK)")


def run(arguments: argparse.Namespace) -> int:
    import webbrowser

    from jsr.page.server import serve

    def ready(address: str) -> None:
        print(f"The page is at {address}\nPress Ctrl+C to stop. Results that you have not saved go then.", flush=True)
        if not arguments.no_browser:  # Some browsers return only when they are closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    serve(arguments.port, arguments.dji_sdk, ready)
    return 0

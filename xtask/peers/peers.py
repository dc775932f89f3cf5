"""`peers.py PEER:JOB APK [ARG]` runs one job with a Python peer, and prints its duration in seconds.

The duration excludes interpreter startup and imports.
"""

import sys
import time


def load_dexllm_jobs():
    from dexllm import DexKit

    return {
        "string": lambda apk, text: DexKit(apk).find_methods_using_strings([text]),
        "calls": lambda apk, method: DexKit(apk).find_call_sites_to(method),
    }


def load_androguard_jobs():
    from androguard.core.analysis.analysis import Analysis
    from androguard.core.apk import APK
    from androguard.core.dex import DEX
    from loguru import logger

    logger.remove()

    def parse_dex_files(apk):
        return [DEX(data) for data in APK(apk).get_all_dex()]

    def list_defined_methods(apk):
        return [method for dex in parse_dex_files(apk) for method in dex.get_encoded_methods()]

    def find_callers(apk, reference):
        analysis = Analysis()
        for dex in parse_dex_files(apk):
            analysis.add(dex)
        analysis.create_xref()
        owner, member = reference.split("->")
        name = member.split("(")[0]
        targets = [m for m in analysis.get_class_analysis(owner).get_methods() if m.name == name]
        return [caller for target in targets for caller in target.get_xref_from()]

    return {
        "methods": lambda apk: [method.get_name() for method in list_defined_methods(apk)],
        "instructions": lambda apk: sum(1 for m in list_defined_methods(apk) for _ in m.get_instructions()),
        "callers": find_callers,
    }


def main(job, *arguments):
    peer, name = job.split(":")
    run = {"dexllm": load_dexllm_jobs, "androguard": load_androguard_jobs}[peer]()[name]
    start = time.perf_counter()
    result = run(*arguments)
    seconds = time.perf_counter() - start
    if not result:
        sys.exit(f"{job} found nothing")
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])

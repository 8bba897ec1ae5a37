"""Run one of the papers' ablation tables, or your own: train and score each arm."""

import argparse
import contextlib


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "table",
        help="a file, or rivals, rivals-colour, optimizer, augmentation, placement, fusion, branches, amplification, "
        "atg-steps, modules or similarity",
    )
    add("--workdir", required=True, metavar="DIR", help="for the runs and the results")
    add("--seeds", type=int, default=3, metavar="N", help="runs of each arm (default: 3)")
    add("--data", default="", metavar="SOURCE", help="the frames to score on (default: the validation frames)")
    add("--arms", default="", metavar="NAME,...", help="only these arms, such as LDASRNet,SRCNN")
    add("--config", help="a config to start from, in place of the table's own")
    parser.epilog = "Change any setting for all arms with --config.NAME=VALUE, as in jsr train."
    parser.set_defaults(settings={})


def run(arguments: argparse.Namespace) -> int:
    from jsr import config_files
    from jsr.ablation import tables
    from jsr.errors import InputError
    from jsr.io.files import as_path
    from jsr.training import ablation_results, ablation_runs
    from jsr.training.progress import make_reporter

    table, workdir = tables.load(arguments.table).only(arguments.arms), as_path(arguments.workdir)
    configs = table.configs(config_files.load(arguments.config or table.config, arguments.settings), arguments.settings)
    runs = ablation_runs.plan(table.arms, configs, arguments.seeds, workdir)
    if workdir.exists() and not workdir.is_dir():
        raise InputError(f"{workdir} is a file; give a folder as --workdir.")
    taken = [name for name in ablation_results.FILES if (workdir / name).exists()]
    if taken and not any(run.folder.parent.exists() for run in runs):
        raise InputError(f"{workdir} holds a {taken[0]} that is not this table's; give another --workdir.")
    done = []
    with contextlib.closing(make_reporter()) as reporter:
        try:
            for result in ablation_runs.carry_out(runs, arguments.data, reporter):
                done.append(result)
                if len(done) % len(table.arms) == 0:  # Another seed is complete.
                    markdown = ablation_results.write(workdir, table, done, arguments.data)
        except ablation_runs.Stopped as stop:
            return 128 + stop.by
    print(f"\n{markdown}\nWrote {', '.join(ablation_results.FILES)} in {workdir}.")
    return 0

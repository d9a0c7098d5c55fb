#!/usr/bin/env python3
"""embed.py HEADER TABLE...: writes the tables' entries as C++, so that a run parses only those that it needs."""
import json
import pathlib
import re
import sys

lines = ['#pragma once', '#include "launcher/policy/carry/rule.hpp"', 'namespace beneath::carry {',
         'constexpr Entry kEntries[] = {']
for path in map(pathlib.Path, sys.argv[2:]):
    for places, rule in json.loads(re.sub(r'(?m)^\s*//.*', '', path.read_text())).items():
        text = json.dumps(rule, separators=(',', ':'))
        lines.append(f'{{"{path.stem}", "{places}", R"rule({text})rule"}},')
pathlib.Path(sys.argv[1]).write_text('\n'.join(lines + ['};', '}', '']))

"""Installs the present build, and uses it as another project would."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD, CMAKE = os.environ["LANECAST_BUILD"], os.environ["CMAKE"]
SOURCES = ("CMakeLists.txt", "cmake", "include", "src", "tools")


def run(*command, **options):
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600, check=False, **options
    )
    if done.returncode:
        raise AssertionError(f"{command} failed:\n{done.stdout}")
    return done.stdout


class Package(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        run(CMAKE, "--install", BUILD, "--strip", "--prefix", cls.folder / "first")
        cls.prefix = (cls.folder / "first").rename(cls.folder / "moved")
        cls.libraries = next(cls.prefix.rglob("liblanecast.so")).parent

    def flags_for(self, package):
        environment = os.environ | {"PKG_CONFIG_PATH": f"{self.libraries}/pkgconfig"}
        return shlex.split(
            os.environ["CXXFLAGS"] + " " + run("pkg-config", "--cflags", "--libs", package, env=environment)
        )

    def test_the_libraries_export_their_api_alone_and_need_no_driver(self):
        headers = " ".join(path.read_text() for path in (self.prefix / "include/lanecast").iterdir())
        for library in self.libraries.glob("*.so"):
            self.assertNotRegex(run("readelf", "--dynamic", library), "vulkan|OpenCL")
            for line in run("nm", "--dynamic", "--defined-only", "--demangle", library).splitlines():
                name = re.search(r"^\w+ \w (?:[\w ]+ for )?lanecast(?:_|::)(?!detail|runtime|ir::)(\w+)", line)
                self.assertTrue(name and name[1] in headers, line)

    def test_the_manual_lists_the_libraries_that_each_needs(self):
        rows = dict(
            re.findall(r"^\| `(\S+)` \| `lanecast::.*\|(.*)\|$", (ROOT / "docs/cpp.md").read_text(), re.MULTILINE)
        )
        for file in self.prefix / "bin/lanecast", *self.libraries.glob("*.so"):
            needed = set(re.findall(r"NEEDED.*\[lib(.+)\.so", run("readelf", "--dynamic", file)))
            others = {name for name in needed if not re.fullmatch(r"c|m|gcc_s|stdc\+\+|\w+san", name)}
            self.assertEqual(others, set(re.findall(r"\w+", rows[file.name])), file.name)

    def test_the_libraries_are_small(self):
        # The limits are for optimised code, and other builds get room for theirs.
        allowance = (
            1 if os.environ["LANECAST_BUILD_TYPE"] == "Release" and "sanitize" not in os.environ["CXXFLAGS"] else 10
        )
        self.assertLess((self.libraries / "liblanecast.so").stat().st_size, 5_000_000 * allowance)
        self.assertLess((self.libraries / "liblanecast-runtime.so").stat().st_size, 1_200_000 * allowance)

    def test_the_embedding_example_builds_and_runs(self):
        build = self.folder / "embed"
        run(CMAKE, "-S", ROOT / "examples/embed", "-B", build, f"-DCMAKE_PREFIX_PATH={self.prefix}")
        run(CMAKE, "--build", build)
        self.assertIn("1 4 9 16 on", run(build / "embed"))
        self.assertIn("11 22 33 44 on", run(build / "embed_bundle"))
        self.assertNotIn("liblanecast.so", run("ldd", build / "embed_bundle"))

    def test_the_c_example_builds_and_runs_with_a_static_runtime(self):
        build = self.folder / "embed_c"
        strict = "-DCMAKE_C_FLAGS=-Wall -Wextra -pedantic -Werror " + " ".join(
            re.findall(r"-fsanitize\S+", os.environ["CXXFLAGS"])
        )
        run(CMAKE, "-S", ROOT / "examples/embed_c", "-B", build, f"-DCMAKE_PREFIX_PATH={self.prefix}", strict)
        run(CMAKE, "--build", build)
        self.assertIn("2 4 6 8\n", run(build / "make_bundle", cwd=build))
        self.assertIn("10 20 30 on", run(build / "run_bundle", cwd=build))
        self.assertNotIn("liblanecast", run("ldd", build / "run_bundle"))

        source = ROOT / "examples/embed_c/run_bundle.c"
        run(os.environ["CXX"], "-xc", source, "-xnone", *self.flags_for("lanecast-runtime-static"), cwd=build)
        self.assertIn("10 20 30 on", run(build / "a.out", cwd=build))
        self.assertNotIn("liblanecast", run("ldd", build / "a.out"))

    def test_an_unknown_component_is_refused(self):
        project = self.folder / "components"
        project.mkdir()
        (project / "CMakeLists.txt").write_text("""
            cmake_minimum_required(VERSION 3.25)
            project(components C)
            find_package(lanecast REQUIRED COMPONENTS runtime OPTIONAL_COMPONENTS maybe)
            find_package(lanecast REQUIRED COMPONENTS runtime rutnime)
        """)
        with self.assertRaisesRegex(AssertionError, "no component 'rutnime'"):
            run(CMAKE, "-S", project, "-B", project / "build", f"-DCMAKE_PREFIX_PATH={self.prefix}")

    def test_the_links_of_the_installed_manual_lead_somewhere(self):
        for page in (self.prefix / "share/doc").rglob("*.md"):
            for link in re.findall(r"\]\((?!\w+:)([\w./-]+\.\w+|\.\./[\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
                self.assertTrue((page.parent / link).exists(), f"{page.name}: {link}")

    def test_the_examples_of_the_manual_build_with_pkg_config_and_run(self):
        blocks = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/cpp.md").read_text(), re.DOTALL)
        lines = "\n".join(blocks).splitlines()
        includes = [line for line in lines if line.startswith("#include")]
        statements = [line for line in lines if line not in includes]
        # A comment "// is VALUE" gives the elements of the vector that its line defines.
        body, count = re.subn(
            r"(\w+) = .*; +// is (.*)", r"\g<0>\nif (\1 != decltype(\1)\2) return __LINE__;", "\n".join(statements)
        )
        self.assertGreater(count, 3)
        (self.folder / "manual.cpp").write_text("\n".join([*includes, "int main() {", body, "}"]))
        flags = self.flags_for("lanecast")
        run(os.environ["CXX"], "-std=c++20", "manual.cpp", *flags, f"-Wl,-rpath,{self.libraries}", cwd=self.folder)
        run(self.folder / "a.out")

    def test_a_project_can_fetch_the_sources(self):
        """FetchContent ends in add_subdirectory. A second build takes minutes, so this only plans it."""
        repository, project = self.folder / "repository", self.folder / "fetching"
        repository.mkdir()
        run("cp", "-r", *(ROOT / name for name in SOURCES), repository)
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
        for arguments in (("init", "-b", "main"), ("add", "."), (*identity, "commit", "-m", "Copy")):
            run("git", *arguments, cwd=repository)
        shutil.copytree(ROOT / "examples/embed", project / "embed")
        (project / "CMakeLists.txt").write_text(f"""
            cmake_minimum_required(VERSION 3.25)
            project(fetching CXX)
            include(FetchContent)
            FetchContent_Declare(lanecast GIT_REPOSITORY {repository.as_uri()} GIT_TAG main)
            FetchContent_MakeAvailable(lanecast)
            add_subdirectory(embed)
        """)
        run(CMAKE, "-S", project, "-B", project / "build", "-G", "Ninja")
        steps = run("ninja", "-C", project / "build", "-t", "commands", "embed/embed", "embed/embed_bundle")
        self.assertRegex(steps, r"(?s)-o embed/embed .*liblanecast\.so")
        self.assertIn("lanecast compile axpy.lc", steps)
        # So it compiles the same units as the default preset, which the other tests run.
        self.assertIn("lanecast_driver.dir/Unity/", steps)

    def test_cpack_makes_a_debian_package(self):
        run(os.environ["CPACK"], "--config", f"{BUILD}/CPackConfig.cmake", "-B", self.folder / "deb")
        (package,) = (self.folder / "deb").glob("*.deb")
        self.assertIn("libsqlite3", run("dpkg-deb", "--field", package, "Depends"))
        contents = run("dpkg-deb", "--contents", package)
        for name in (
            "usr/bin/lanecast",
            "liblanecast.so",
            "lanecast/lanecast.h",
            "lanecast-config.cmake",
            "lanecast.pc",
        ):
            self.assertIn(name, contents)

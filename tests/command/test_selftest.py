from command_case import CommandCase


class SelfTest(CommandCase):
    def test_passes_on_lavapipe(self):
        report = self.lanecast("selftest -d vulkan:cpu").stdout
        self.assertRegex(report, r"(?s)^lanecast .*\ndriver .*\nattention +ok\n\n(\d+) of \1 passed")

    def test_refuses_the_host(self):
        self.assert_refused("selftest -d host", 3, "tested against")

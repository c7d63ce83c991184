use qdc_build::Build;

fn main() {
    qdc_build::compile("kernels/every_kind.qd.py");
    Build::module("kernels/every_kind.qd.py").name("linked").target("cpu").link_statically().run();
    Build::module("kernels/awkward.qd.py").target("cpu").link_statically().run();
    Build::module("kernels/answer.qd.py").target("cpu").include("-library").define("answer.OFFSET", 2).debug().run();
    Build::project("kernels/qdc.toml", "answer-large").strict_fp().run();
}

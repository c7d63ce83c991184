use qdc_build::Build;

fn main() {
    qdc_build::compile("kernels/every_kind.qd.py");
    Build::module("kernels/every_kind.qd.py").name("linked").target("cpu").gradient("saxpy").link_statically().run();
    Build::module("kernels/awkward.qd.py").target("cpu").link_statically().run();
    Build::module("kernels/answer.qd.py").target("cpu").include("-library").define("answer.OFFSET", 2).debug().run();
    Build::project("kernels/qdc.toml", "answer-large").strict_fp().run();
    let gradients = Build::module("kernels/every_gradient.qd.py").target("cpu:native");
    gradients.clone().name("gradients").target("vulkan").run();
    gradients.name("debug_gradients").debug().run();
}

"""Vision transformers, from their sizes and counts to the INT8 file."""

import numpy as np
import pytest
import timm
import torch
from hypothesis import given, strategies

from nas.entries.classifier import Classifier
from nas.pretrained.survey import in_whole_patches, members
from nas.runtimes.onnx_file import to_onnx
from nas.runtimes.quantisation import quantise
from nas.runtimes.sensitivity import layers_with_outliers, sensitive_layers
from nas.training.recipe import load_full_recipe
from nas.training.tuning_start import rate_factor, shrink_head
from search_spaces import Shape, load_space
from search_spaces.families.stock import Stock
from search_spaces.networks.tracing import counted_flops, traced_flops

IMAGES = np.random.default_rng(0).standard_normal((16, 3, 48, 48), "f4")


@pytest.fixture
def network():
    torch.manual_seed(0)
    return timm.create_model("vit_tiny_patch16_224", img_size=48, depth=3, num_classes=5).eval()


def distance(file, network):
    with torch.no_grad():
        expected = network(torch.from_numpy(IMAGES)).numpy()
    return (Classifier(file).logits(IMAGES) - expected).std() / expected.std()


@given(strategies.integers(14, 224))
def test_a_size_becomes_the_nearest_whole_patches(size):
    fitted = in_whole_patches(Stock(name="vit_small_patch14_dinov2", input_size=size), most=224).input_size
    assert fitted % 14 == 0 and fitted <= 224 and abs(fitted - size) <= 7


@pytest.mark.parametrize(("sizes", "expected"), [([80, 96], {84}), ([96], {96})])
def test_transformers_stay_uncut_and_keep_a_size_that_was_asked_for(sizes, expected):
    offered = members([load_space("pretrained").with_input_sizes(sizes)], 96)
    assert {(arch.cut, arch.input_size) for arch in offered if arch.patch == 14} == {(0, size) for size in expected}


def test_attention_is_counted_whether_it_is_fused_or_not(network):
    fused = counted_flops(network, 3, 48), traced_flops(network, 3, 48)
    for block in network.blocks:
        block.attn.fused_attn = False
    assert fused == (traced_flops(network, 3, 48),) * 2


def test_the_files_give_the_networks_answers(network):
    file = to_onnx(network, Shape(48))
    assert distance(file, network) < 1e-4 and not layers_with_outliers(file, IMAGES)
    quantised = quantise(file, [IMAGES])
    assert distance(quantised, network) < 0.05 and len(quantised) < len(file) / 2


def test_a_layer_with_huge_inputs_stays_in_floating_point(network):
    with torch.no_grad():
        network.blocks[0].mlp.fc1.weight[0] *= 3000
        network.blocks[0].mlp.fc2.weight[:, 0] = 0
    file = to_onnx(network, Shape(48))
    [name] = layers_with_outliers(file, IMAGES)
    assert "0/mlp/fc2" in name and sensitive_layers(file, IMAGES)[0] == [name]
    assert distance(quantise(file, [IMAGES], [name]), network) < 0.05 < distance(quantise(file, [IMAGES]), network)


def test_the_rate_follows_the_size_of_a_transformers_weights(network):
    recipe = load_full_recipe("after-probe")
    before = rate_factor(network, recipe)
    for weight in network.parameters():
        weight.data *= 4
    assert rate_factor(network, recipe) == pytest.approx(4 * before, rel=1e-4)
    assert rate_factor(timm.create_model("test_resnet"), recipe) == rate_factor(network, load_full_recipe("sae")) == 1


def test_a_shrunk_head_gives_the_same_answers(network):
    torch.nn.init.normal_(network.head.bias)
    before = network(torch.from_numpy(IMAGES))
    shrink_head(network, recipe := load_full_recipe("after-probe"))
    torch.testing.assert_close(network(torch.from_numpy(IMAGES)), recipe.head_scale * before)


@pytest.mark.parametrize(
    ("name", "cut", "is_shrunk"),
    [
        ("mobilenetv3_small_050", 0, True),
        ("mobilenetv3_small_050", 1, False),
        ("mobilenetv4_conv_small", 1, False),
        ("efficientnet_b0", 0, False),
        ("resnet18", 0, False),
    ],
)
def test_a_head_that_sits_right_on_the_features_keeps_its_size(name, cut, is_shrunk):
    built = Stock(name=name, cut=cut).build(3)
    before = built.get_classifier().weight.clone()
    shrink_head(built, load_full_recipe("after-probe"))
    assert torch.equal(built.get_classifier().weight, before) != is_shrunk


@pytest.mark.slow
def test_a_fit_ships_a_transformer_in_int8(images, cli, tmp_path):
    source = timm.create_model("vit_tiny_patch16_224")
    timm.models.save_for_hf(source, tmp_path / "vit", safe_serialization=True)
    (tmp_path / "space.yaml").write_text("family: timm\nweights: ./vit\ncut: [0, 1]\ninput_size: [30, 40]\n")
    options = ["--space", "space.yaml", "--precision", "int8", "--time", "25s", "--name", "mine", "--threads", 1]
    found = cli("fit", images, "--budget", "latency<50ms", *options, "--format", "json")
    assert (found["precision"], found["input_size"]) == ("int8", 32) and found["test_accuracy"] > 0.8
    assert all(row["ok"] for row in cli("zoo", "verify", "--format", "json"))
    [answer] = cli("predict", "mine", images / "test/réd/0.png", "--gradcam", "maps", "--format", "json")
    assert (tmp_path / answer["gradcam"]).is_file()

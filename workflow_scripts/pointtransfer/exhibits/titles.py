"""The exhibits' titles. A number is the one that the exhibit has in its paper."""

_TITLES = {
    "fig1": "Figure 1. The plan of this run",
    "fig2": "Figure 2. Supervised pre-training against point contrast",
    "fig3": "Figure 3. Classes in the first layer's features",
    "fig4": "Figure 4. Gradients by layer, after supervised pre-training and point contrast",
    "fig5": "Figure 5. Gradients by layer, with and without predicting normals",
    "fig6": "Figure 6. Supervised pre-training against shape contrast",
    "fig7": "Figure 7. Classes in the first layer, after Point-DAE and shape contrast",
    "fig8": "Figure 8. Gradients by layer, after shape contrast",
    "fig9": "Figure 9. Gradients by layer, after Point-DAE",
    "fig10": "Figure 10. Gradients by layer, after pre-training on scans",
    "table1": "Table 1. Transfer to the segmentation of rooms",
    "table2": "Table 2. The first layer against the last",
    "table3": "Table 3. Predicting normals, for DGCNN",
    "table4": "Table 4. Transfer after Point-DAE",
    "table5": "Table 5. Predicting normals, for the other backbones",
    "table6": "Table 6. Predicting normals, for segmentation",
    "table7": "Table 7. Which layer should predict normals",
    "image_control": "The first layer against the last, on pictures",
    "frozen_segmentation": "Segmentation with a frozen network",
    "strl_shapes": "STRL on shapes",
    "strl_table1": "STRL's Table 1. Segmentation from one training area",
    "strl_robustness": "STRL on disturbed shapes",
    "strl_table2": "STRL's Table 2. The batch size of pre-training",
    "strl_indoor_detection": "STRL for detection in rooms",
    "strl_outdoor_detection": "STRL for detection in streets",
    "grid": "The grid of backbones and strategies",
    "grid_gradients": "Gradients by layer",
    "grid_tsne": "Classes in the encoders' features",
    "crop_sweep": "How much of a shape a view should keep",
    "voxel_sweep": "The size of MinkowskiNet's voxels",
    "pct_layer": "Which of PCT's layers should predict normals",
    "further_layers": "Accuracy from each layer",
    "further_drift": "How far fine-tuning moves each layer",
    "further_labels": "Accuracy with fewer labels",
    "further_density": "Accuracy on sparser clouds",
    "further_compute": "Accuracy for the arithmetic spent",
    "further_encoder_only": "Segmentation without the pre-trained decoder",
    "modern": "Newer backbones and strategies",
    "answer": "The candidates, and the winner's mistakes",
}


def exhibit_title(name: str) -> str:
    """One that has none goes by its name."""
    return _TITLES.get(name, name.replace("_", " ").capitalize())

def logic_cells(design, family):
    return 1000

mayfly_data(web web)

"""What rating models and the recommender share: ids, filters, and top-N lists as frames."""
